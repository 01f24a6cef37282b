{{ include "headroom.account" (list $ "koord-descheduler") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "koord-descheduler" }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # It cannot delete a pod, so it cannot pass over a disruption budget.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [list, watch]
  - apiGroups: [scheduling.sigs.k8s.io, scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [podmigrationjobs, reservations]
    verbs: [list, watch, create, delete]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [podmigrationjobs/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "headroom.namespaced" (list $ "koord-descheduler") }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [koord-descheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "headroom.namespaced" (list $ "koord-descheduler") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: koord-descheduler}
subjects:
  - {kind: ServiceAccount, name: koord-descheduler, namespace: {{ quote .Values.namespace }}}
