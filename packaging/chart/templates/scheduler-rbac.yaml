{{ include "headroom.account" (list $ "koord-scheduler") }}
{{- /* The cluster's own roles for a scheduler, which follow its version. */}}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "headroom.metadata" (printf "koord-scheduler-as-%s" .) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects:
  - {kind: ServiceAccount, name: koord-scheduler, namespace: {{ quote $.Values.namespace }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "koord-scheduler" }}
rules:
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [devices]
    verbs: [list, watch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations]
    verbs: [list, watch, delete]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations/status]
    verbs: [update]
  # It makes the three built-in quotas. Neither kind has a status subresource.
  - apiGroups: [scheduling.sigs.k8s.io]
    resources: [elasticquotas]
    verbs: [list, watch, create, patch]
  - apiGroups: [scheduling.sigs.k8s.io]
    resources: [podgroups]
    verbs: [list, watch, patch]
  # The PodGroups of scheduler-plugins and of Kubernetes, where the cluster has them.
  - apiGroups: [scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
  # No such objects exist: the admission policy lets whoever has this right write allocation annotations.
  - apiGroups: [scheduling.koordinator.sh]
    resources: [allocations]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "headroom.namespaced" (list $ "koord-scheduler") }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [koord-scheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "headroom.namespaced" (list $ "koord-scheduler") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: koord-scheduler}
subjects:
  - {kind: ServiceAccount, name: koord-scheduler, namespace: {{ quote .Values.namespace }}}
