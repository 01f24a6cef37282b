{{- if .Values.descheduler.deploy }}
{{- $program := list $ "koord-descheduler" .Values.descheduler }}
{{- with .Values.descheduler.config }}
apiVersion: v1
kind: ConfigMap
{{ include "headroom.namespaced" (list $ "koord-descheduler-config") }}
data:
  koord-descheduler-config: {{ merge (dict "apiVersion" "descheduler/v1alpha2" "kind" "DeschedulerConfiguration") . | toPrettyJson | quote }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "headroom.namespaced" (list $ "koord-descheduler") }}
spec:
  replicas: {{ .Values.descheduler.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: koord-descheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: koord-descheduler, app.kubernetes.io/part-of: headroom}
    spec:
      {{- include "headroom.pod" $program | nindent 6 }}
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: koord-descheduler
          {{- include "headroom.image" $program | nindent 10 }}
          args:
            - --leader-elect-resource-namespace={{ .Values.namespace }}
            - --addr=:9320
            {{- range .Values.descheduler.args }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9320}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/headroom, readOnly: true}
      volumes:
        # Until the ConfigMap exists there is no policy.
        - name: config
          configMap:
            name: koord-descheduler-config
            optional: true
            items:
              - {key: koord-descheduler-config, path: koord-descheduler.yaml}
{{- end }}
