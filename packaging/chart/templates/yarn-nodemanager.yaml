{{/* What a NodeManager needs in yarn-site.xml to run its tasks as batch work, given its values. */}}
{{- define "headroom.nodeManagerSite" -}}
{{- $executor := "yarn.nodemanager.linux-container-executor" -}}
yarn.nodemanager.hostname: ${env.POD_IP}
yarn.nodemanager.address: ${yarn.nodemanager.hostname}:8041
yarn.nodemanager.webapp.address: ${yarn.nodemanager.hostname}:8042
yarn.nodemanager.bind-host: 0.0.0.0
yarn.nodemanager.local-dirs: /var/lib/yarn/local
yarn.nodemanager.log-dirs: /var/lib/yarn/logs
# Only until the operator has resized it. A ResourceManager shuts down a NodeManager that registers with less.
yarn.nodemanager.resource.memory-mb: ${yarn.scheduler.minimum-allocation-mb}
yarn.nodemanager.resource.cpu-vcores: ${yarn.scheduler.minimum-allocation-vcores}
yarn.nodemanager.resource.memory.enabled: true
yarn.nodemanager.container-executor.class: org.apache.hadoop.yarn.server.nodemanager.LinuxContainerExecutor
{{ $executor }}.resources-handler.class: org.apache.hadoop.yarn.server.nodemanager.util.CgroupsLCEResourcesHandler
{{ $executor }}.group: hadoop
{{ $executor }}.cgroups.mount: false
{{ $executor }}.cgroups.mount-path: /host/sys/fs/cgroup
{{ $executor }}.cgroups.hierarchy: {{ eq .cgroupDriver "systemd" | ternary "/kubepods.slice/kubepods-besteffort.slice" "/kubepods/besteffort" }}/hadoop-yarn
{{ $executor }}.cgroups.v2.enabled: {{ eq (int .cgroupVersion) 2 }}
{{- end }}

{{/* One of a NodeManager's files, given (list NAME DEFAULTS PROPERTIES). The image's own file ranks between the two. */}}
{{- define "headroom.nodeManagerFile" -}}
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
{{- include "headroom.hadoopProperties" (index . 1) }}
  <xi:include href="file:///etc/hadoop/image/{{ first . }}"><xi:fallback/></xi:include>
{{- include "headroom.hadoopProperties" (index . 2) }}
</configuration>
{{ end }}

{{- with .Values.yarn }}
{{- if and .enabled .nodeManager.enabled }}
{{- $site := include "headroom.nodeManagerSite" .nodeManager | fromYaml }}
{{- range $name, $value := .yarnSite }}{{ $_ := set $site $name $value }}{{ end }}
{{- $defaults := dict "yarn.nodemanager.aux-services" "mapreduce_shuffle" }}
{{- /* Hadoop skips an empty value, which therefore could not override the default. */}}
{{- range $name, $_ := .yarnSite }}{{ $_ := unset $defaults $name }}{{ end }}
{{- $files := dict "core-site.xml" (include "headroom.nodeManagerFile" (list "core-site.xml" dict .coreSite)) }}
{{- $_ := set $files "yarn-site.xml" (include "headroom.nodeManagerFile" (list "yarn-site.xml" $defaults $site)) }}
{{- $image := required "yarn.nodeManager.image must name a Hadoop image whose container-executor is set up" (.nodeManager.image | default nil) }}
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
{{- /* To ask the operator for a preemption. Through its status a pod's annotations can be changed, and its spec cannot. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "headroom.namespaced" (list $ "koord-yarn-copilot") }}
rules:
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "headroom.namespaced" (list $ "koord-yarn-copilot") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: koord-yarn-copilot}
subjects:
  - {kind: ServiceAccount, name: koord-yarn-copilot, namespace: {{ quote $.Values.namespace }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-yarn-copilot-writes-own-pod" }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/status]
  matchConditions:
    - name: caller-is-a-copilot
      expression: request.userInfo.username == 'system:serviceaccount:{{ $.Values.namespace }}:koord-yarn-copilot'
  variables:
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
  validations:
    - expression: request.userInfo.?extra[?'authentication.kubernetes.io/pod-uid'].orValue([]) == [oldObject.metadata.uid]
      reason: Forbidden
      message: a copilot may write only its own pod; check its --pod
    - expression: >-
        object.status == oldObject.status &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        [variables.annotations, variables.oldAnnotations].all(annotations, annotations.all(key,
        key == 'headroom.dev/yarn-preemption' || variables.annotations[?key] == variables.oldAnnotations[?key]))
      reason: Forbidden
      message: a copilot may write only the annotation headroom.dev/yarn-preemption
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-yarn-copilot-writes-own-pod" }}
spec:
  policyName: headroom-yarn-copilot-writes-own-pod
  validationActions: [Deny]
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
        {{- /* The chart's two files hide the image's, so they include these copies. */}}
        - name: copy-image-config
          image: {{ quote $image }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [sh, -c, 'for file in /etc/hadoop/conf/core-site.xml /etc/hadoop/conf/yarn-site.xml; do [ ! -e $file ] || cp $file /etc/hadoop/image/ || exit; done']
          resources: {{ toJson .nodeManager.resources }}
          securityContext: {runAsUser: {{ int .nodeManager.runAsUser }}, allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: image-config, mountPath: /etc/hadoop/image}
        {{- /* It starts before the NodeManager, to make the cgroup that it needs. */}}
        - name: koord-yarn-copilot
          restartPolicy: Always
          {{- include "headroom.image" (list $ "koord-yarn-copilot" .copilot) | nindent 10 }}
          command: [koord-yarn-copilot]
          args:
            - --cgroup-root-dir=/host/sys/fs/cgroup
            - --cgroup-owner={{ int .nodeManager.runAsUser }}
            - --addr=:9322
            - --pod={{ $.Values.namespace }}/$(POD_NAME)
            {{- if $.Values.monitoring.enabled }}
            - --secure-addr=:9332
            {{- end }}
            {{- range .copilot.args }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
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
          image: {{ quote $image }}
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
            - {name: image-config, mountPath: /etc/hadoop/image, readOnly: true}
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
        - name: image-config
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
