{{- /*
A CRD's schema lets a quantity have any exponent, and reading one such as 1e-999999999 would stall the scheduler
and the manager for everyone. The API server guards this itself, so it holds while the manager is down.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-quota-quantities" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [scheduling.sigs.k8s.io, quota.koordinator.sh]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: ["*"]
  validations:
    - expression: >-
        [object.?spec.orValue({}), object.?status.orValue({})].all(part, part.all(field,
        field == 'quotaLabels' || type(part[field]) != map || part[field].all(name,
        type(part[field][name]) != string || size(part[field][name]) <= 64 && !part[field][name].matches('[eE][-+]?[0-9]{3}'))))
      message: a quantity is over 64 characters long or has an exponent of three digits or more
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-quota-quantities" }}
spec:
  policyName: headroom-quota-quantities
  validationActions: [Deny]
