---
# Generated from packaging/chart by `make generate`. DO NOT EDIT.
apiVersion: v1
kind: Namespace
metadata:
  name: "koordinator-system"
  labels:
    app.kubernetes.io/part-of: headroom
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
  annotations:
    helm.sh/resource-policy: keep
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: koordlet
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: koordlet
  labels:
    app.kubernetes.io/part-of: headroom
rules:
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [get, list, watch]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodeslos]
    verbs: [list, watch]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics/status]
    verbs: [patch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [get, create, update]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [devices]
    verbs: [get, create, update]
  - apiGroups: [forecast.headroom.dev]
    resources: [nodeforecastinputs]
    verbs: [list, watch]
  - apiGroups: [inspect.headroom.dev]
    resources: [nodeinquiries]
    verbs: [list, watch]
  - apiGroups: [inspect.headroom.dev]
    resources: [nodeinquiries/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # For a batch pod whose eviction is refused while the node is running out.
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: koordlet
  labels:
    app.kubernetes.io/part-of: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: koordlet}
subjects:
  - {kind: ServiceAccount, name: koordlet, namespace: "koordinator-system"}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: koordlet
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: koordlet}
  template:
    metadata:
      labels: {app.kubernetes.io/name: koordlet, app.kubernetes.io/part-of: headroom}
    spec:
      serviceAccountName: koordlet
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"operator":"Exists"}]
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      containers:
        - name: koordlet
          image: "localhost/headroom/koordlet:0.1.0"
          imagePullPolicy: IfNotPresent
          resources: {"requests":{"cpu":"50m","memory":"64Mi"}}
          args:
            - "--sys-root-dir=/host/sys"
            - "--cgroup-root-dir=/host/sys/fs/cgroup"
            - "--cdi-spec-dirs=/proc/1/root/etc/cdi,/proc/1/root/run/cdi"
            - "--kubelet-root-dir=/var/lib/kubelet"
            - "--enable-nri-runtime-hook=true"
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          securityContext:
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: sys, mountPath: /host/sys}
            - {name: kubelet, mountPath: "/var/lib/kubelet", readOnly: true, mountPropagation: HostToContainer}
            - {name: nri, mountPath: /var/run/nri}
            - {name: registrations, mountPath: /etc/runtime/hookserver.d}
            - {name: socket, mountPath: /var/run/koordlet}
            - {name: state, mountPath: /var/lib/koordlet}
            - {name: systemd, mountPath: /run/systemd}
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 9316, path: /healthz}
            periodSeconds: 5
            timeoutSeconds: 5
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: kubelet
          hostPath: {path: "/var/lib/kubelet", type: Directory}
        - name: nri
          hostPath: {path: /var/run/nri, type: DirectoryOrCreate}
        - name: registrations
          hostPath: {path: /etc/runtime/hookserver.d, type: DirectoryOrCreate}
        - name: socket
          hostPath: {path: /var/run/koordlet, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /var/lib/koordlet, type: DirectoryOrCreate}
        - name: systemd
          hostPath: {path: /run/systemd, type: DirectoryOrCreate}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-koordlet-evicts-own-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: koordlet-evicts-this-pod
      expression: >-
        request.userInfo.username == 'system:serviceaccount:koordinator-system:koordlet' &&
        params.metadata.name == request.name
  variables:
    - name: node
      expression: >-
        request.userInfo.username.startsWith('system:node:') ? request.userInfo.username.substring(12) :
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  validations:
    - expression: variables.node != '' && params.spec.?nodeName.orValue('') == variables.node
      reason: Forbidden
      message: a koordlet may evict only the pods of the node that it runs on
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-koordlet-deletes-own-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status]}
  matchConditions:
    - name: caller-is-the-koordlet
      expression: request.userInfo.username == 'system:serviceaccount:koordinator-system:koordlet'
  variables:
    - name: node
      expression: >-
        request.userInfo.username.startsWith('system:node:') ? request.userInfo.username.substring(12) :
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  validations:
    - expression: variables.node != '' && oldObject.spec.?nodeName.orValue('') == variables.node
      reason: Forbidden
      message: a koordlet may delete or change only the pods of the node that it runs on
    - expression: >-
        request.operation == 'DELETE' ||
        (object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
        object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({}))
      reason: Forbidden
      message: a koordlet may not change a pod's labels or annotations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-koordlet-evicts-own-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-koordlet-evicts-own-pods
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-koordlet-deletes-own-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-koordlet-deletes-own-pods
  validationActions: [Deny]
