{{- if .Values.priorityClasses.install }}
{{- range list
  (list "koord-prod" 9000 "Services. They own what they request.")
  (list "koord-mid" 7000 "Long jobs that run on what services are forecast not to need.")
  (list "koord-batch" 5000 "Short jobs that run on what services are not using now.")
  (list "koord-free" 3000 "Work with no guarantee at all.") }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "headroom.metadata" (first .) }}
value: {{ index . 1 }}
description: {{ last . }}
{{- end }}
{{- end }}
