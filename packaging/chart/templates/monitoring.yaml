{{- /* Two roles that are bound to nobody, and what Grafana and Prometheus load. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "headroom-inspector" }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [slo-controller-config-last-good]
    verbs: [get]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [get, list]
  - apiGroups: [inspect.headroom.dev]
    resources: [nodeinquiries]
    verbs: [create, get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "headroom-prometheus" }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- $labels := merge (dict "app.kubernetes.io/part-of" "headroom") .Values.monitoring.labels }}
{{- if .Values.monitoring.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: headroom-dashboard
  namespace: {{ quote .Values.namespace }}
  labels: {{ merge (dict) $labels (dict "grafana_dashboard" "1") | toJson }}
data:
  headroom.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: headroom
  namespace: {{ quote .Values.namespace }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
