{{/* The elements of a Hadoop configuration file, given its properties. */}}
{{- define "headroom.hadoopProperties" -}}
{{- range $name, $value := . }}
  {{- /* Helm would print a large number with an exponent. */}}
  <property><name>{{ html $name }}</name><value>{{ ternary $value (toJson $value) (kindIs "string" $value) | html }}</value></property>
{{- end }}
{{- end }}

{{/* A Hadoop configuration file, given its properties. */}}
{{- define "headroom.hadoopSite" -}}
<configuration>
{{- include "headroom.hadoopProperties" . }}
</configuration>
{{ end }}

{{- with .Values.yarn }}
{{- if and .enabled (not .operator.configMap) }}
apiVersion: v1
kind: ConfigMap
{{ include "headroom.namespaced" (list $ "yarn-config") }}
data:
  core-site.xml: {{ include "headroom.hadoopSite" .coreSite | toJson }}
  yarn-site.xml: {{ required "yarn.yarnSite must say where the ResourceManager is, as in {yarn.resourcemanager.hostname: HOST}" (.yarnSite | default nil) | include "headroom.hadoopSite" | toJson }}
{{- end }}
{{- if .enabled }}
---
{{ include "headroom.account" (list $ "koord-yarn-operator") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "koord-yarn-operator" }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "headroom.namespaced" (list $ "koord-yarn-operator") }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [koord-yarn-operator]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "headroom.namespaced" (list $ "koord-yarn-operator") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: koord-yarn-operator}
subjects:
  - {kind: ServiceAccount, name: koord-yarn-operator, namespace: {{ quote $.Values.namespace }}}
{{- end }}
{{- if and .enabled .operator.deploy }}
{{- $program := list $ "koord-yarn-operator" .operator }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "headroom.namespaced" (list $ "koord-yarn-operator") }}
spec:
  replicas: {{ .operator.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: koord-yarn-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: koord-yarn-operator, app.kubernetes.io/part-of: headroom}
    spec:
      {{- include "headroom.pod" $program | nindent 6 }}
      priorityClassName: system-cluster-critical
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: koord-yarn-operator
          {{- include "headroom.image" $program | nindent 10 }}
          args:
            - --config-namespace={{ $.Values.namespace }}
            - --node-manager-namespaces={{ $.Values.namespace }}
            - --addr=:9321
            {{- if .operator.kerberosSecret }}
            - --keytab=/etc/kerberos/keytab
            - --krb5-conf=/etc/kerberos/krb5.conf
            {{- end }}
            {{- range .operator.args }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9321}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: hadoop, mountPath: /etc/hadoop/conf}
            {{- if .operator.kerberosSecret }}
            - {name: kerberos, mountPath: /etc/kerberos}
            {{- end }}
      volumes:
        - name: hadoop
          configMap: {name: {{ .operator.configMap | default "yarn-config" | quote }}}
        {{- with .operator.kerberosSecret }}
        - name: kerberos
          secret: {secretName: {{ quote . }}, defaultMode: 0440}
        {{- end }}
{{- end }}
{{- end }}
