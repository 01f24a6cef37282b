{{- /*
Only a binding gives a pod its CPU set, so the set cannot follow a resize. The scheduler may be choosing
one for a pending pod at this moment. A pod that has a scheduling gate, or was bound without a set, can be resized.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-cpu-sets" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/resize]
  matchConditions:
    - name: owns-cpus-or-waits-for-some
      expression: >-
        oldObject.metadata.?annotations[?'scheduling.koordinator.sh/resource-status'].orValue('').matches(r'"cpuset"\s*:\s*"\s*\d') ||
        (oldObject.spec.?nodeName.orValue('') == '' && size(oldObject.spec.?schedulingGates.orValue([])) == 0 &&
        oldObject.metadata.?labels[?'koordinator.sh/qosClass']
        .orValue(oldObject.metadata.?annotations[?'koordinator.sh/qosClass'].orValue('')).matches('(?i)ls[er]'))
  variables:
    # The API server stores each quantity in its one canonical form.
    - name: cpuRequests
      expression: >-
        [object, oldObject].map(pod, [string(pod.spec.?resources.?requests[?'cpu'].orValue(''))] +
        (pod.spec.containers + pod.spec.?initContainers.orValue([])).map(c, string(c.?resources.?requests[?'cpu'].orValue(''))))
  validations:
    - expression: variables.cpuRequests[0] == variables.cpuRequests[1]
      reason: Invalid
      message: >-
        the cpu requests of a pod with CPUs of its own cannot change, since its CPU set would not follow;
        resize only its memory, or create a new pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-cpu-sets" }}
spec:
  policyName: headroom-cpu-sets
  validationActions: [Deny]
