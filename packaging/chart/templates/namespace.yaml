{{- if and (ne .Release.Namespace .Values.namespace) (not (lookup "v1" "Namespace" "" .Values.namespace)) }}
apiVersion: v1
kind: Namespace
{{ include "headroom.metadata" (quote .Values.namespace) }}
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
