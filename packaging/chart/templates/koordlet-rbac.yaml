{{- if .Values.koordlet.enabled }}
{{ include "headroom.account" (list $ "koordlet") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "koordlet" }}
rules:
  {{- include "headroom.nodeRules" . | nindent 2 }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # For a batch pod whose eviction is refused while the node is running out.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if .Values.monitoring.enabled }}
  # To check the tokens of those who ask for its metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
{{- /*
NodeRestriction does this for a kubelet. An Eviction does not say where its pod runs, so the pods of
its namespace are the policy's parameters.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-koordlet-evicts-own-pods" }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: koordlet-evicts-this-pod
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Values.namespace }}:koordlet' &&
        params.metadata.name == request.name
  variables:
    - name: node
      expression: >-
        {{- include "headroom.callerNode" . | nindent 8 }}
  validations:
    - expression: variables.node != '' && params.spec.?nodeName.orValue('') == variables.node
      reason: Forbidden
      message: a koordlet may evict only the pods of the node that it runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-koordlet-evicts-own-pods" }}
spec:
  policyName: headroom-koordlet-evicts-own-pods
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-koordlet-deletes-own-pods" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status]}
  matchConditions:
    - name: caller-is-the-koordlet
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Values.namespace }}:koordlet'
  variables:
    - name: node
      expression: >-
        {{- include "headroom.callerNode" . | nindent 8 }}
  validations:
    - expression: variables.node != '' && oldObject.spec.?nodeName.orValue('') == variables.node
      reason: Forbidden
      message: a koordlet may delete or change only the pods of the node that it runs on
    - expression: >-
        request.operation == 'DELETE' ||
        (object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
        object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({}))
      reason: Forbidden
      message: a koordlet may not change a pod's labels or annotations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-koordlet-deletes-own-pods" }}
spec:
  policyName: headroom-koordlet-deletes-own-pods
  validationActions: [Deny]
{{- end }}
