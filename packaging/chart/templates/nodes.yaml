{{- /*
A koordlet under systemd has its kubelet's credentials. The Node authorizer already gives those its
Node, its pods, events and evictions; this adds Headroom's objects.
*/ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "headroom-node" }}
rules:
  {{- include "headroom.nodeRules" . | nindent 2 }}
  # For koordctl doctor.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "headroom.metadata" "headroom-node" }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headroom-node}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-node-writes-own-objects" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [slo.koordinator.sh, scheduling.koordinator.sh, topology.node.k8s.io, inspect.headroom.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: ["*/*"]
  matchConditions:
    - name: caller-is-a-koordlet
      expression: >-
        'system:nodes' in request.userInfo.groups ||
        request.userInfo.username == 'system:serviceaccount:{{ .Values.namespace }}:koordlet'
  variables:
    - name: node
      expression: >-
        {{- include "headroom.callerNode" . | nindent 8 }}
    - name: target
      expression: "(object != null ? object : oldObject).metadata.name"
  validations:
    - expression: variables.node != ''
      reason: Forbidden
      message: these credentials name no node; use the kubelet's kubeconfig or the token mounted in the koordlet's pod
    - expression: variables.target == variables.node
      reason: Forbidden
      messageExpression: >-
        'node ' + variables.node + ' may write only objects named after itself, not ' + variables.target +
        "; check the koordlet's --node-name"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-node-writes-own-objects" }}
spec:
  policyName: headroom-node-writes-own-objects
  validationActions: [Deny]
