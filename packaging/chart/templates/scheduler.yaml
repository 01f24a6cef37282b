{{- if .Values.scheduler.deploy }}
{{- if semverCompare "<1.34-0" .Capabilities.KubeVersion.Version }}
{{- fail "koord-scheduler needs Kubernetes 1.34 or later; upgrade, or pass --set scheduler.deploy=false" }}
{{- end }}
{{- $program := list $ "koord-scheduler" .Values.scheduler }}
{{- $config := merge (dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration") .Values.scheduler.config | toYaml }}
{{- if .Values.scheduler.config }}
apiVersion: v1
kind: ConfigMap
{{ include "headroom.namespaced" (list $ "koord-scheduler-config") }}
data:
  config.yaml: {{ quote $config }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "headroom.namespaced" (list $ "koord-scheduler") }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: koord-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: koord-scheduler, app.kubernetes.io/part-of: headroom}
      {{- if .Values.scheduler.config }}
      # The file is read once, so a change must replace the pods.
      annotations: {headroom.dev/config-digest: {{ sha256sum $config | quote }}}
      {{- end }}
    spec:
      {{- include "headroom.pod" $program | nindent 6 }}
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: koord-scheduler}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: koord-scheduler
          {{- include "headroom.image" $program | nindent 10 }}
          args:
            - --leader-elect-resource-namespace={{ .Values.namespace }}
            - --addr=:9319
            {{- if .Values.scheduler.config }}
            - --config=/etc/koord-scheduler/config.yaml
            {{- end }}
            {{- range .Values.scheduler.args }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9319}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          # It serves only once the API server has answered.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- if .Values.scheduler.config }}
          volumeMounts:
            - {name: config, mountPath: /etc/koord-scheduler, readOnly: true}
      volumes:
        - {name: config, configMap: {name: koord-scheduler-config}}
      {{- end }}
{{- end }}
