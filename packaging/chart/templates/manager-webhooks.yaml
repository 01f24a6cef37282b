{{- /* Empty until the manager, once it can answer, fills them in. */ -}}
apiVersion: v1
kind: Secret
{{ include "headroom.namespaced" (list $ "koord-manager-webhook") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "headroom.metadata" "koord-manager" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "headroom.metadata" "koord-manager" }}
