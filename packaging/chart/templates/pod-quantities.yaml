{{- /*
The scheduler and the kubelet take a quantity that overflows for zero, and would run such a pod anywhere.
The limits are extension.MaxLentMilliCPU and MaxLentMemory.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-pod-quantities" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  variables:
    - name: most
      expression: >-
        {'kubernetes.io/batch-cpu': '100M', 'koordinator.sh/batch-cpu': '100M', 'kubernetes.io/mid-cpu': '100M',
        'kubernetes.io/batch-memory': '1Pi', 'koordinator.sh/batch-memory': '1Pi', 'kubernetes.io/mid-memory': '1Pi'}
    - name: absurd
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).filter(c,
        [c.?resources.?requests.orValue({}), c.?resources.?limits.orValue({})].exists(amounts, amounts.exists(name,
        name in variables.most && quantity(string(amounts[name])).isGreaterThan(quantity(variables.most[name])))))
  validations:
    - expression: size(variables.absurd) == 0
      reason: Invalid
      messageExpression: >-
        'container ' + variables.absurd[0].name + ': resources has more lent CPU or memory than any node could have;' +
        ' ask for at most 100M of batch-cpu or mid-cpu, which are in millicores, and 1Pi of batch-memory or mid-memory'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-pod-quantities" }}
spec:
  policyName: headroom-pod-quantities
  validationActions: [Deny]
