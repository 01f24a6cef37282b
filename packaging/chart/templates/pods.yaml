{{- /*
The koordlet acts on these annotations as root, so the API server guards them itself: a webhook
would have to choose between blocking pods and letting forgeries in while the manager is down.
The list is extension.ProtectedAnnotations.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-pod-allocations" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A status update can change annotations, and a binding's annotations and labels are copied to its pod.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, pods/binding, bindings]
  variables:
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: written
      expression: >-
        ['scheduling.koordinator.sh/resource-status', 'scheduling.koordinator.sh/device-allocated',
        'scheduling.koordinator.sh/reservation-allocated', 'headroom.dev/unmanaged']
        .filter(key, variables.annotations[?key] != variables.oldAnnotations[?key])
    - name: oldLabels
      expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
    - name: reclassified
      expression: >-
        (oldObject != null || request.kind.kind == 'Binding') && (
        variables.annotations[?'koordinator.sh/qosClass'] != variables.oldAnnotations[?'koordinator.sh/qosClass'] ||
        ['koordinator.sh/qosClass', 'koordinator.sh/priority-class', 'koordinator.sh/priority']
        .exists(key, object.metadata.?labels[?key] != variables.oldLabels[?key]))
    - name: changedLimits
      expression: >-
        oldObject == null && request.kind.kind == 'Pod' ? [] :
        ['node.koordinator.sh/extended-resource-spec', 'headroom.dev/pod-limits']
        .filter(key, variables.annotations[?key] != variables.oldAnnotations[?key])
    - name: trusted
      expression: >-
        {{- include "headroom.trustedWriter" . | nindent 8 }}
  validations:
    - expression: "size(variables.written) == 0 ? true : variables.trusted"
      reason: Forbidden
      messageExpression: >-
        'annotation ' + variables.written[0] + ' may be written only by the scheduler or a cluster administrator;' +
        ' leave it as it is, or have the ClusterRole headroom-allocator bound to you'
    # The koordlet finds a static pod's cgroup by this annotation.
    - expression: "oldObject == null && 'kubernetes.io/config.mirror' in variables.annotations ? variables.trusted : true"
      reason: Forbidden
      message: annotation kubernetes.io/config.mirror may be written only by a kubelet; remove it
    - expression: "variables.reclassified ? variables.trusted : true"
      reason: Forbidden
      message: koordinator.sh/qosClass, koordinator.sh/priority-class and koordinator.sh/priority cannot change on a live pod; create a new one
    # The koordlet takes a pod's limits from them.
    - expression: "size(variables.changedLimits) == 0 ? true : variables.trusted"
      reason: Forbidden
      messageExpression: "'annotation ' + variables.changedLimits[0] + ' holds the limits of the pod and cannot change; leave it as it is'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-pod-allocations" }}
spec:
  policyName: headroom-pod-allocations
  validationActions: [Deny]
---
{{- /* No such resource is served. The right to create it is what the policy asks about. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "headroom-allocator" }}
rules:
  - apiGroups: [scheduling.koordinator.sh]
    resources: [allocations]
    verbs: [create]
