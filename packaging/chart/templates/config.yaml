{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
{{ include "headroom.namespaced" (list $ "slo-controller-config") }}
data:
{{- range $key, $value := . }}
  {{ quote $key }}: {{ ternary $value (toPrettyJson $value) (kindIs "string" $value) | toJson }}
{{- end }}
{{- end }}
