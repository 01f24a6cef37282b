{{- /*
The manager evicts pods on lent resources, and RBAC cannot leave namespaces out. No profile acts in these two.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-manager-replaces-pods" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: caller-is-the-manager
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Values.namespace }}:koord-manager'
  validations:
    - expression: >-
        !(request.namespace in ['kube-system', {{ quote .Values.namespace }}])
      reason: Forbidden
      message: koord-manager may not evict pods in a system namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-manager-replaces-pods" }}
spec:
  policyName: headroom-manager-replaces-pods
  validationActions: [Deny]
