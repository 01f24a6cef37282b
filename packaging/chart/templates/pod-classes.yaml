{{- /*
SYSTEM outranks every service, and the skip label starts a pod without its hooks. Most pods are made by
a controller, whose rights say nothing of the author's, so the grant is a label on the namespace.

A ResourceQuota sees a pod's priorityClassName and not its labels, so no label may give more than that class does.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-pod-classes" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, pods/binding, bindings]
  matchConditions:
    - name: names-a-class-or-skips-hooks
      expression: >-
        'koordinator.sh/qosClass' in object.metadata.?annotations.orValue({}) ||
        ['koordinator.sh/qosClass', 'koordinator.sh/priority-class', 'runtimeproxy.koordinator.sh/skip-hookserver']
        .exists(key, key in object.metadata.?labels.orValue({}))
  variables:
    # A class cannot change on a live pod, so one that is older than this policy can still be cleaned up.
    - name: newClass
      expression: >-
        oldObject != null ? '' :
        object.metadata.?labels[?'koordinator.sh/qosClass'].orValue(object.metadata.?annotations[?'koordinator.sh/qosClass'].orValue(''))
    - name: isNewPod
      expression: oldObject == null && request.kind.kind == 'Pod'
    - name: priorityClassName
      expression: object.?spec.?priorityClassName.orValue('')
    - name: labelledPriority
      expression: object.metadata.?labels[?'koordinator.sh/priority-class'].orValue('').lowerAscii().replace('koord-', '')
    - name: ranks
      expression: "{'free': 1, 'batch': 2, 'mid': 3, 'prod': 4, 'product': 4}"
    # The highest class that the label may name.
    - name: highestRank
      expression: >-
        variables.priorityClassName in ['koord-free', 'koord-batch', 'koord-mid'] ? variables.ranks[variables.priorityClassName.substring(6)] :
        variables.priorityClassName != 'koord-prod' &&
        (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?requests.orValue({}).exists(name,
        name in ['kubernetes.io/batch-cpu', 'kubernetes.io/batch-memory', 'kubernetes.io/mid-cpu', 'kubernetes.io/mid-memory'])) ? 3 : 4
    - name: skip
      expression: object.metadata.?labels[?'runtimeproxy.koordinator.sh/skip-hookserver'].orValue('false')
    - name: oldSkip
      expression: "oldObject == null ? 'false' : oldObject.metadata.?labels[?'runtimeproxy.koordinator.sh/skip-hookserver'].orValue('false')"
    - name: granted
      expression: >-
        request.namespace in ['kube-system', {{ quote .Values.namespace }}] ||
        namespaceObject.metadata.?labels[?'headroom.dev/system-pods'].orValue('') == 'allowed' ||
        {{- include "headroom.trustedWriter" . | nindent 8 }}
    - name: remedy
      expression: "'; remove it, or have an administrator run: kubectl label namespace ' + request.namespace + ' headroom.dev/system-pods=allowed'"
  validations:
    - expression: "variables.newClass.matches('(?i)system') ? variables.granted : true"
      reason: Forbidden
      messageExpression: "'koordinator.sh/qosClass SYSTEM is for node daemons' + variables.remedy"
    - expression: "variables.skip in ['false', variables.oldSkip] ? true : variables.granted"
      reason: Forbidden
      messageExpression: "'label runtimeproxy.koordinator.sh/skip-hookserver is for node daemons' + variables.remedy"
    - expression: >-
        !variables.isNewPod || !variables.newClass.matches('(?i)ls[er]') || variables.priorityClassName == 'koord-prod' ||
        namespaceObject.metadata.?labels[?'headroom.dev/exclusive-cpus'].orValue('') == 'allowed' || variables.granted
      reason: Forbidden
      messageExpression: >-
        'QoS LSE and LSR give a pod CPUs of its own; set priorityClassName to koord-prod, or have an administrator run:' +
        ' kubectl label namespace ' + request.namespace + ' headroom.dev/exclusive-cpus=allowed'
    - expression: >-
        !variables.isNewPod || variables.ranks[?variables.labelledPriority].orValue(0) <= variables.highestRank || variables.granted
      reason: Forbidden
      message: >-
        label koordinator.sh/priority-class names a higher class than the pod's priorityClassName or its lent resources allow;
        remove it, and set priorityClassName to the class that you mean
    # The manager's webhook says the same, but lets everything in while it is down.
    - expression: >-
        request.kind.kind != 'Pod' || variables.newClass.matches(r'(?i)^\s*(be)?\s*$') ||
        !(object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?requests.orValue({}).exists(name,
        name in ['kubernetes.io/batch-cpu', 'kubernetes.io/batch-memory']))
      reason: Forbidden
      message: a pod that asks for batch resources must have QoS BE; change koordinator.sh/qosClass
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-pod-classes" }}
spec:
  policyName: headroom-pod-classes
  validationActions: [Deny]
