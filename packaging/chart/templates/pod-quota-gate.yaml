{{- /*
Kubernetes lets whoever may edit a pod remove its scheduling gates. This one is extension.SchedulingGateQuota.
Whoever may write the status of the namespace's ResourceQuotas could get round them anyway.
*/ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-quota-gate" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    - name: removes-the-gate
      expression: >-
        oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'headroom.dev/quota') &&
        !object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'headroom.dev/quota')
  validations:
    - expression: >-
        authorizer.group('').resource('resourcequotas').subresource('status').namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: koord-manager removes the scheduling gate headroom.dev/quota when the pod's quotas have room; leave it as it is
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-quota-gate" }}
spec:
  policyName: headroom-quota-gate
  validationActions: [Deny]
---
{{- /* RBAC cannot narrow the manager's right to patch pods, with which it could change any pod's image. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-manager-releases-pods" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: caller-is-the-manager
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Values.namespace }}:koord-manager'
  validations:
    - expression: oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'headroom.dev/quota')
      reason: Forbidden
      message: koord-manager may change only a pod that has the scheduling gate headroom.dev/quota
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-manager-releases-pods" }}
spec:
  policyName: headroom-manager-releases-pods
  validationActions: [Deny]
