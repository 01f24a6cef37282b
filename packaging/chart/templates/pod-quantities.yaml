{{- /*
The scheduler and the kubelet take a quantity that overflows for zero, and would run such a pod anywhere.
The limits are extension.MaxLentMilliCPU and MaxLentMemory.

The manager renames koordinator.sh/batch-*. A pod that missed it would wait for ever, since no node has those resources.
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
        {'kubernetes.io/batch-cpu': '100M', 'kubernetes.io/mid-cpu': '100M',
        'kubernetes.io/batch-memory': '1Pi', 'kubernetes.io/mid-memory': '1Pi'}
    - name: tooLarge
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).filter(c,
        [c.?resources.?requests.orValue({}), c.?resources.?limits.orValue({})].exists(amounts, amounts.exists(name,
        name in variables.most && quantity(string(amounts[name])).isGreaterThan(quantity(variables.most[name])))))
    - name: notRenamed
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).filter(c,
        [c.?resources.?requests.orValue({}), c.?resources.?limits.orValue({})].exists(amounts,
        'koordinator.sh/batch-cpu' in amounts || 'koordinator.sh/batch-memory' in amounts))
  validations:
    - expression: size(variables.notRenamed) == 0
      reason: Invalid
      messageExpression: >-
        'container ' + variables.notRenamed[0].name + ': koord-manager did not rename koordinator.sh/batch-cpu and batch-memory,' +
        ' and no node has them; write kubernetes.io/batch-cpu and kubernetes.io/batch-memory'
    - expression: size(variables.tooLarge) == 0
      reason: Invalid
      messageExpression: >-
        'container ' + variables.tooLarge[0].name + ': resources has more lent CPU or memory than any node could have;' +
        ' ask for at most 100M of batch-cpu or mid-cpu, which are in millicores, and 1Pi of batch-memory or mid-memory'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-pod-quantities" }}
spec:
  policyName: headroom-pod-quantities
  validationActions: [Deny]
