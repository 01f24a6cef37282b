{{- if .Values.koordlet.enabled }}
{{- $program := list $ "koordlet" .Values.koordlet }}
{{- $hostDirs := dict "state" "/var/lib/koordlet" "socket" "/var/run/koordlet" "registrations" "/etc/runtime/hookserver.d" "nri" "/var/run/nri" }}
{{- include "headroom.account" (list $ "koordlet") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.metadata" "koordlet" }}
rules:
  {{- include "headroom.nodeRules" . | nindent 2 }}
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
{{- /*
NodeRestriction does this for a kubelet. An Eviction does not say where its pod runs, so the pods of
its namespace are the policy's parameters.
*/}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.metadata" "headroom-koordlet-evicts-own-pods" }}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: koordlet-evicts-this-pod
      expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Values.namespace }}:koordlet' &&
        params.metadata.name == request.name
  variables:
    - name: node
      expression: >-
        {{- include "headroom.callerNode" . | nindent 8 }}
  validations:
    - expression: variables.node != '' && params.spec.?nodeName.orValue('') == variables.node
      reason: Forbidden
      message: a koordlet may evict only the pods of the node that it runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.metadata" "headroom-koordlet-evicts-own-pods" }}
spec:
  policyName: headroom-koordlet-evicts-own-pods
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
apiVersion: apps/v1
kind: DaemonSet
{{ include "headroom.namespaced" (list $ "koordlet") }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: koordlet}
  template:
    metadata:
      labels: {app.kubernetes.io/name: koordlet, app.kubernetes.io/part-of: headroom}
    spec:
      {{- include "headroom.pod" $program | nindent 6 }}
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      containers:
        - {{- include "headroom.container" $program | nindent 10 }}
          args:
            - --sys-root-dir=/host/sys
            - --cgroup-root-dir=/host/sys/fs/cgroup
            - --kubelet-root-dir={{ .Values.koordlet.kubeletRootDir }}
            - --enable-nri-runtime-hook={{ .Values.koordlet.nri }}
            {{- range .Values.koordlet.args }}
            - {{ toJson . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 9316, path: /healthz}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: sys, mountPath: /host/sys}
            - {name: kubelet, mountPath: {{ quote .Values.koordlet.kubeletRootDir }}, readOnly: true, mountPropagation: HostToContainer}
            {{- range $name, $path := $hostDirs }}
            - {name: {{ $name }}, mountPath: {{ $path }}}
            {{- end }}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: kubelet
          hostPath: {path: {{ quote .Values.koordlet.kubeletRootDir }}, type: Directory}
        {{- range $name, $path := $hostDirs }}
        - name: {{ $name }}
          hostPath: {path: {{ $path }}, type: DirectoryOrCreate}
        {{- end }}
{{- end }}
