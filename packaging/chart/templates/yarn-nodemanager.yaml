{{/* What a NodeManager needs in yarn-site.xml to run its tasks as batch work, given its values. */}}
{{- define "headroom.nodeManagerSite" -}}
{{- $executor := "yarn.nodemanager.linux-container-executor" -}}
yarn.nodemanager.hostname: ${env.POD_IP}
yarn.nodemanager.address: ${yarn.nodemanager.hostname}:8041
yarn.nodemanager.webapp.address: ${yarn.nodemanager.hostname}:8042
yarn.nodemanager.bind-host: 0.0.0.0
yarn.nodemanager.local-dirs: /var/lib/yarn/local
yarn.nodemanager.log-dirs: /var/lib/yarn/logs
# Only until the operator has resized it. Less than the scheduler's minimum allocation is turned away.
yarn.nodemanager.resource.memory-mb: 1024
yarn.nodemanager.resource.cpu-vcores: 1
yarn.nodemanager.resource.memory.enabled: true
yarn.nodemanager.container-executor.class: org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor
{{ $executor }}.resources-handler.class: org.apache.hadoop.yarn.server.nodemanager.util.CgroupsLCEResourcesHandler
{{ $executor }}.group: hadoop
{{ $executor }}.cgroups.mount: false
{{ $executor }}.cgroups.mount-path: /host/sys/fs/cgroup
{{ $executor }}.cgroups.hierarchy: {{ eq .cgroupDriver "systemd" | ternary "/kubepods.slice/kubepods-besteffort.slice" "/kubepods/besteffort" }}/hadoop-yarn
{{ $executor }}.cgroups.v2.enabled: {{ eq (int .cgroupVersion) 2 }}
{{- end }}

{{- with .Values.yarn }}
{{- if and .enabled .nodeManager.enabled }}
{{- $site := include "headroom.nodeManagerSite" .nodeManager | fromYaml }}
{{- range $name, $value := .yarnSite }}{{ $_ := set $site $name $value }}{{ end }}
{{- $files := dict "core-site.xml" (include "headroom.hadoopSite" .coreSite) "yarn-site.xml" (include "headroom.hadoopSite" $site) }}
apiVersion: v1
kind: ConfigMap
{{ include "headroom.namespaced" (list $ "yarn-node-manager") }}
data: {{ toJson $files }}
---
{{ include "headroom.account" (list $ "koord-yarn-copilot") }}
---
{{- /* To ask who may read the tasks' metrics. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "koord-yarn-copilot" }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "headroom.namespaced" (list $ "yarn-node-manager") }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: koord-yarn-copilot}
  template:
    metadata:
      labels: {app.kubernetes.io/name: koord-yarn-copilot, app.kubernetes.io/part-of: headroom, app.kubernetes.io/component: node-manager}
      annotations: {headroom.dev/config-checksum: {{ toJson $files | sha256sum | quote }}}
    spec:
      {{- include "headroom.pod" (list $ "koord-yarn-copilot" .nodeManager) | nindent 6 }}
      {{- /* Tasks are anybody's code: they get no token, and they end with the pod. */}}
      automountServiceAccountToken: false
      shareProcessNamespace: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      initContainers:
        {{- /* It starts first, to make the cgroup that the NodeManager needs. */}}
        - name: koord-yarn-copilot
          restartPolicy: Always
          {{- include "headroom.image" (list $ "koord-yarn-copilot" .copilot) | nindent 10 }}
          command: [koord-yarn-copilot]
          args:
            - --cgroup-root-dir=/host/sys/fs/cgroup
            - --cgroup-owner={{ int .nodeManager.runAsUser }}
            - --addr=:9322
            {{- if $.Values.monitoring.enabled }}
            - --secure-addr=:9332
            {{- end }}
            {{- range .copilot.args }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9322}
            {{- if $.Values.monitoring.enabled }}
            - {name: task-metrics, containerPort: 9332}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
          volumeMounts:
            - {name: cgroups, mountPath: /host/sys/fs/cgroup}
            - {name: plugins, mountPath: /var/run/koordlet/plugins}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}
            {{- range .nodeManager.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      containers:
        - name: node-manager
          image: {{ required "yarn.nodeManager.image must name a Hadoop image whose container-executor is set up" (.nodeManager.image | default nil) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: {{ toJson .nodeManager.command }}
          resources: {{ toJson .nodeManager.resources }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: HADOOP_CONF_DIR, value: /etc/hadoop/conf}
          {{- /* Only a privileged container is in the host's cgroup namespace, and can move a task out of its pod. */}}
          securityContext: {privileged: true, runAsUser: {{ int .nodeManager.runAsUser }}}
          volumeMounts:
            - {name: cgroups, mountPath: /host/sys/fs/cgroup}
            - {name: data, mountPath: /var/lib/yarn}
            - {name: hadoop, mountPath: /etc/hadoop/conf/core-site.xml, subPath: core-site.xml}
            - {name: hadoop, mountPath: /etc/hadoop/conf/yarn-site.xml, subPath: yarn-site.xml}
            {{- range .nodeManager.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        - name: plugins
          hostPath: {path: /var/run/koordlet/plugins, type: DirectoryOrCreate}
        - name: data
          emptyDir: {}
        - name: hadoop
          configMap: {name: yarn-node-manager}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        {{- range .nodeManager.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
{{- end }}
