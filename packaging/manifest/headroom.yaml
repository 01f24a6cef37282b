---
# Generated from packaging/chart by `make generate`. DO NOT EDIT.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: koord-prod
  labels:
    app.kubernetes.io/part-of: headroom
  annotations:
    # Kubernetes refuses a new pod that names a missing class.
    helm.sh/resource-policy: keep
value: 9000
description: Services. They own what they request.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: koord-mid
  labels:
    app.kubernetes.io/part-of: headroom
  annotations:
    # Kubernetes refuses a new pod that names a missing class.
    helm.sh/resource-policy: keep
value: -3000
description: Long jobs that run on what services are forecast not to need.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: koord-batch
  labels:
    app.kubernetes.io/part-of: headroom
  annotations:
    # Kubernetes refuses a new pod that names a missing class.
    helm.sh/resource-policy: keep
value: -5000
description: Short jobs that run on what services are not using now.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: koord-free
  labels:
    app.kubernetes.io/part-of: headroom
  annotations:
    # Kubernetes refuses a new pod that names a missing class.
    helm.sh/resource-policy: keep
value: -7000
description: Work with no guarantee at all.

---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: headroom-placeholder
  labels:
    app.kubernetes.io/part-of: headroom
value: 1000000000
preemptionPolicy: Never
description: Placeholders for Reservations. Only system-critical pods may use their room.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: headroom-placeholder-lent
  labels:
    app.kubernetes.io/part-of: headroom
value: -11
preemptionPolicy: Never
description: Placeholders for lent work. Any service may use their room.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "koordinator-system"
  labels:
    app.kubernetes.io/part-of: headroom
  annotations:
    helm.sh/resource-policy: keep

---
apiVersion: v1
kind: Namespace
metadata:
  name: headroom-placeholders
  labels:
    app.kubernetes.io/part-of: headroom
    # A placeholder names the host ports that it holds, which the other levels refuse. The policy below is stricter.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: headroom-critical-pods
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
spec:
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: headroom-critical-pods
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "headroom-placeholders"
spec:
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical, system-node-critical]}

---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: koord-manager}

---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: koord-descheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: koord-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
---
apiVersion: v1
kind: Secret
metadata:
  name: koord-manager-webhook
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: recommendations.analysis.koordinator.sh
spec:
  group: analysis.koordinator.sh
  names:
    kind: Recommendation
    listKind: RecommendationList
    plural: recommendations
    shortNames:
    - recom
    singular: recommendation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.target
      name: Target
      type: string
    - jsonPath: .status.podStatus.containerStatuses[0].containerName
      name: Container
      type: string
    - jsonPath: .status.podStatus.containerStatuses[0].resources.cpu
      name: CPU
      type: string
    - jsonPath: .status.podStatus.containerStatuses[0].resources.memory
      name: Memory
      type: string
    - jsonPath: .status.podStatus.containerStatuses[0].confidencePercent
      name: Confidence%
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Recommendation holds requests and limits for the containers of a workload, from what they have used.
          The manager makes one for each Deployment, StatefulSet, DaemonSet and CronJob that has none. It changes no workload.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: RecommendationSpec says which pods to learn from.
            properties:
              target:
                description: Target is a set of pods in the Recommendation's namespace.
                properties:
                  podSelector:
                    description: |-
                      A label selector is a label query over a set of resources. The result of matchLabels and
                      matchExpressions are ANDed. An empty label selector matches all objects. A null
                      label selector matches no objects.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  type:
                    description: TargetType says which field of a Target counts.
                    enum:
                    - workload
                    - podSelector
                    type: string
                  workload:
                    description: Workload is a Deployment, a CronJob, or any object
                      that is the controller of its pods.
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      name:
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                required:
                - type
                type: object
              window:
                description: How much history to use, from 1m to 720h. The manager's
                  --recommendation-window if unset.
                maxLength: 32
                type: string
            required:
            - target
            type: object
          status:
            description: RecommendationStatus is the result.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              podStatus:
                description: PodStatus holds the recommendation for each container,
                  in order of name.
                properties:
                  containerStatuses:
                    items:
                      description: ContainerStatus is the recommendation for one container.
                      properties:
                        confidencePercent:
                          description: The share of the window that was observed.
                            With the default window it is at most 50 in the first
                            week.
                          format: int32
                          type: integer
                        containerName:
                          type: string
                        history:
                          description: The manager's summary of the window, from which
                            it resumes after a restart.
                          format: byte
                          type: string
                        limits:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          description: The recommended limits. Memory has none until
                            a week, or a shorter spec.window, has been observed, or
                            an OOM kill.
                          type: object
                        oomKillTime:
                          description: When the OOM kill happened that the memory
                            figures allow for.
                          format: date-time
                          type: string
                        resources:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          description: The recommended requests.
                          type: object
                      type: object
                    type: array
                type: object
              target:
                description: The target that the history is of. The history starts
                  again when the spec names another.
                type: string
              updateTime:
                format: date-time
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: clustercolocationprofiles.config.koordinator.sh
spec:
  group: config.koordinator.sh
  names:
    kind: ClusterColocationProfile
    listKind: ClusterColocationProfileList
    plural: clustercolocationprofiles
    singular: clustercolocationprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.qosClass
      name: QoS
      type: string
    - jsonPath: .spec.priorityClassName
      name: Priority
      type: string
    - jsonPath: .spec.schedulerName
      name: Scheduler
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterColocationProfile changes the pods that it selects as they are created.
          Profiles that select the same pod apply in the order of their names.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ClusterColocationProfileSpec selects pods and lists the changes,
              in the order in which they are made.
            properties:
              annotationKeysMapping:
                additionalProperties:
                  type: string
                description: Copies the annotation of each key to the annotation that
                  its value names.
                type: object
              annotations:
                additionalProperties:
                  type: string
                description: Annotations to set.
                type: object
              fallbackAfterSeconds:
                description: |-
                  How long a pod waits for lent resources before it is replaced by an ordinary one. With 0, a pod
                  is also left as it is if no node has room when it is created. If absent, pods wait while any node lends.
                format: int32
                minimum: 0
                type: integer
              koordinatorPriority:
                description: The label koordinator.sh/priority, which ranks the pods
                  of one priority class.
                format: int32
                type: integer
              labelKeysMapping:
                additionalProperties:
                  type: string
                description: Copies the label of each key to the label that its value
                  names.
                type: object
              labelSuffixes:
                additionalProperties:
                  type: string
                description: Text to append to labels that the pod has.
                type: object
              labels:
                additionalProperties:
                  type: string
                description: Labels to set.
                type: object
              namespaceSelector:
                description: Selects namespaces; all if absent or empty.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              patch:
                description: A strategic merge patch of the pod.
                x-kubernetes-preserve-unknown-fields: true
              priorityClassName:
                description: A PriorityClass, whose priority and preemption policy
                  the pod takes.
                type: string
              probability:
                anyOf:
                - type: integer
                - type: string
                description: The percentage of selected pods to change, as 30 or "30%".
                  All if absent.
                x-kubernetes-int-or-string: true
              qosClass:
                description: The label koordinator.sh/qosClass.
                enum:
                - LSE
                - LSR
                - LS
                - BE
                - SYSTEM
                type: string
              schedulerName:
                description: The scheduler to use.
                type: string
              selector:
                description: Selects pods by the labels that they arrive with; all
                  if absent or empty.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: ClusterColocationProfileStatus is empty.
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: nodeforecastinputs.forecast.headroom.dev
spec:
  group: forecast.headroom.dev
  names:
    kind: NodeForecastInput
    listKind: NodeForecastInputList
    plural: nodeforecastinputs
    singular: nodeforecastinput
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .pool.nodes
      name: Pooled-Nodes
      type: integer
    - jsonPath: .pool.updateTime
      name: Pooled
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeForecastInput is what the node of the same name needs from
          other nodes for its forecasts.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          histories:
            description: One for each entry of status.bands.wantedHistories in the
              node's NodeMetric.
            items:
              description: History is a copy of a workload's history.
              properties:
                history:
                  description: As in a WorkloadHistory. Empty if the workload has
                    none.
                  format: byte
                  type: string
                kind:
                  type: string
                name:
                  type: string
                namespace:
                  type: string
              required:
              - kind
              - name
              - namespace
              type: object
            type: array
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          pool:
            description: Absent while too few nodes have a day of history.
            properties:
              cpu:
                format: byte
                maxLength: 256
                type: string
              memory:
                format: byte
                maxLength: 256
                type: string
              nodes:
                description: How many nodes the errors come from.
                format: int32
                type: integer
              updateTime:
                description: A koordlet stops using a pool that is a day old.
                format: date-time
                type: string
            required:
            - nodes
            - updateTime
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: workloadhistories.forecast.headroom.dev
spec:
  group: forecast.headroom.dev
  names:
    kind: WorkloadHistory
    listKind: WorkloadHistoryList
    plural: workloadhistories
    singular: workloadhistory
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .hours
      name: Hours
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          WorkloadHistory is up to a week of what one replica of a Deployment or a StatefulSet used. The workload owns it, and
          its new pods are forecast from it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          history:
            description: The history, in a versioned encoding of Headroom's own.
            format: byte
            type: string
          hours:
            description: How much time the history covers.
            format: int32
            type: integer
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: nodeinquiries.inspect.headroom.dev
spec:
  group: inspect.headroom.dev
  names:
    kind: NodeInquiry
    listKind: NodeInquiryList
    plural: nodeinquiries
    singular: nodeinquiry
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeInquiry is one question to the koordlet of the node of the same name, which answers once, in
          the status. The asker then deletes it. A node thus takes one question at a time.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Question is about any of a pod, a workload, the audit log
              and what was lent. One about none learns the node's name.
            properties:
              audit:
                description: AuditFilter chooses records. A field left out matches
                  all.
                properties:
                  cgroup:
                    maxLength: 1024
                    type: string
                  kinds:
                    items:
                      description: Kind says what a Record is about.
                      enum:
                      - setting
                      - adjustment
                      - reclaim
                      - suppression
                      - eviction
                      - interference
                      type: string
                    maxItems: 16
                    type: array
                  limit:
                    description: 'How many to return: the latest that match.'
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  namespace:
                    maxLength: 63
                    type: string
                  pod:
                    maxLength: 253
                    type: string
                  since:
                    description: The first time that matches.
                    format: date-time
                    type: string
                  until:
                    description: The first time that does not.
                    format: date-time
                    type: string
                required:
                - limit
                type: object
              pod:
                description: PodName names a pod.
                properties:
                  name:
                    maxLength: 253
                    type: string
                  namespace:
                    maxLength: 63
                    type: string
                required:
                - name
                - namespace
                type: object
              savings:
                description: SavingsQuery asks what a node has lent.
                properties:
                  since:
                    description: The answer covers the hour of the clock that this
                      time is in, and all later ones.
                    format: date-time
                    type: string
                required:
                - since
                type: object
              workload:
                description: The workload whose receipt is wanted.
                properties:
                  kind:
                    maxLength: 63
                    type: string
                  name:
                    maxLength: 253
                    type: string
                  namespace:
                    maxLength: 63
                    type: string
                required:
                - kind
                - name
                - namespace
                type: object
            type: object
            x-kubernetes-validations:
            - message: a question cannot be changed; delete it and ask again
              rule: self == oldSelf
          status:
            description: Answer is what a koordlet says.
            properties:
              audit:
                description: AuditReport is a part of the audit log.
                properties:
                  more:
                    description: True if earlier records match too.
                    type: boolean
                  records:
                    description: Oldest first.
                    items:
                      description: Record is one thing that a koordlet did.
                      properties:
                        cgroup:
                          type: string
                        container:
                          description: The container whose cgroup it is.
                          type: string
                        control:
                          description: Such as cpu.quota. The name is the same on
                            cgroup v1 and v2.
                          type: string
                        error:
                          type: string
                        feature:
                          description: The feature, or the eviction policy.
                          type: string
                        from:
                          type: string
                        item:
                          description: Which of the control's values, such as one
                            disk's.
                          type: string
                        kind:
                          description: Kind says what a Record is about.
                          enum:
                          - setting
                          - adjustment
                          - reclaim
                          - suppression
                          - eviction
                          - interference
                          type: string
                        namespace:
                          type: string
                        outcome:
                          description: The same word as in the metric that counts
                            it. A value that a hook gave a container is "preset".
                          type: string
                        pod:
                          type: string
                        reason:
                          type: string
                        task:
                          description: PLUGIN/ID, for batch work that is not in a
                            pod.
                          type: string
                        time:
                          format: date-time
                          type: string
                        to:
                          type: string
                      required:
                      - kind
                      - outcome
                      - time
                      type: object
                    type: array
                  unreadable:
                    description: The lines passed over, because they are damaged or
                      of another version.
                    format: int32
                    type: integer
                type: object
              dryRun:
                description: True if the koordlet changes nothing.
                type: boolean
              error:
                description: Why the question has no answer.
                type: string
              node:
                type: string
              pod:
                description: PodReport is a pod as its node's koordlet sees it.
                properties:
                  cgroup:
                    description: Absent until the kubelet has made it.
                    type: string
                  class:
                    description: Absent if the pod is not on the node, or no longer.
                    properties:
                      priority:
                        type: string
                      priorityReason:
                        type: string
                      profiles:
                        description: The ClusterColocationProfiles that changed it,
                          with commas between.
                        type: string
                      qos:
                        type: string
                      qosReason:
                        type: string
                      unmanaged:
                        description: True if an administrator sets its CPU and memory
                          values by hand.
                        type: boolean
                    required:
                    - priority
                    - priorityReason
                    - qos
                    - qosReason
                    type: object
                  receipt:
                    description: The delay that batch work added to it and to its
                      workload. Absent for a batch pod.
                    properties:
                      budget:
                        description: That pod's budget. Absent if it has gone, or
                          the pressure controller is off.
                        properties:
                          cpuPercent:
                            type: number
                          ioPercent:
                            type: number
                          memoryPercent:
                            type: number
                        required:
                        - cpuPercent
                        - ioPercent
                        - memoryPercent
                        type: object
                      method:
                        description: How the node measures delay, as its BatchDelay
                          condition says.
                        type: string
                      pod:
                        description: The pod that was asked about.
                        properties:
                          delay:
                            description: The sum of its hours.
                            properties:
                              cpuSeconds:
                                type: number
                              ioSeconds:
                                type: number
                              memorySeconds:
                                type: number
                              overBudgetSeconds:
                                description: The time for which some delay was over
                                  the service's budget.
                                type: number
                            type: object
                          firstSeen:
                            description: When it was first and last measured.
                            format: date-time
                            type: string
                          gone:
                            description: True if it is no longer on the node.
                            type: boolean
                          hours:
                            description: The hours in which it had any delay, oldest
                              first.
                            items:
                              description: HourOfDelay is the delay in one hour of
                                the clock.
                              properties:
                                cpuSeconds:
                                  type: number
                                ioSeconds:
                                  type: number
                                memorySeconds:
                                  type: number
                                overBudgetSeconds:
                                  description: The time for which some delay was over
                                    the service's budget.
                                  type: number
                                start:
                                  format: date-time
                                  type: string
                              required:
                              - start
                              type: object
                            type: array
                          lastSeen:
                            format: date-time
                            type: string
                          name:
                            type: string
                        required:
                        - delay
                        - firstSeen
                        - lastSeen
                        type: object
                      pods:
                        description: The 20 pods with the most delay, those that have
                          gone included. Their hours are left out.
                        items:
                          description: PodReceipt is the delay of one pod, or of several.
                            Pods that have had the same name count as one.
                          properties:
                            delay:
                              description: The sum of its hours.
                              properties:
                                cpuSeconds:
                                  type: number
                                ioSeconds:
                                  type: number
                                memorySeconds:
                                  type: number
                                overBudgetSeconds:
                                  description: The time for which some delay was over
                                    the service's budget.
                                  type: number
                              type: object
                            firstSeen:
                              description: When it was first and last measured.
                              format: date-time
                              type: string
                            gone:
                              description: True if it is no longer on the node.
                              type: boolean
                            hours:
                              description: The hours in which it had any delay, oldest
                                first.
                              items:
                                description: HourOfDelay is the delay in one hour
                                  of the clock.
                                properties:
                                  cpuSeconds:
                                    type: number
                                  ioSeconds:
                                    type: number
                                  memorySeconds:
                                    type: number
                                  overBudgetSeconds:
                                    description: The time for which some delay was
                                      over the service's budget.
                                    type: number
                                  start:
                                    format: date-time
                                    type: string
                                required:
                                - start
                                type: object
                              type: array
                            lastSeen:
                              format: date-time
                              type: string
                            name:
                              type: string
                          required:
                          - delay
                          - firstSeen
                          - lastSeen
                          type: object
                        type: array
                      total:
                        description: The workload's pods together.
                        properties:
                          delay:
                            description: The sum of its hours.
                            properties:
                              cpuSeconds:
                                type: number
                              ioSeconds:
                                type: number
                              memorySeconds:
                                type: number
                              overBudgetSeconds:
                                description: The time for which some delay was over
                                  the service's budget.
                                type: number
                            type: object
                          firstSeen:
                            description: When it was first and last measured.
                            format: date-time
                            type: string
                          gone:
                            description: True if it is no longer on the node.
                            type: boolean
                          hours:
                            description: The hours in which it had any delay, oldest
                              first.
                            items:
                              description: HourOfDelay is the delay in one hour of
                                the clock.
                              properties:
                                cpuSeconds:
                                  type: number
                                ioSeconds:
                                  type: number
                                memorySeconds:
                                  type: number
                                overBudgetSeconds:
                                  description: The time for which some delay was over
                                    the service's budget.
                                  type: number
                                start:
                                  format: date-time
                                  type: string
                              required:
                              - start
                              type: object
                            type: array
                          lastSeen:
                            format: date-time
                            type: string
                          name:
                            type: string
                        required:
                        - delay
                        - firstSeen
                        - lastSeen
                        type: object
                      workload:
                        description: WorkloadName names a pod's controller, such as
                          a Deployment, or a pod that has none.
                        properties:
                          kind:
                            maxLength: 63
                            type: string
                          name:
                            maxLength: 253
                            type: string
                          namespace:
                            maxLength: 63
                            type: string
                        required:
                        - kind
                        - name
                        - namespace
                        type: object
                    required:
                    - total
                    - workload
                    type: object
                  recent:
                    description: Its latest suppression, eviction and interference,
                      oldest first.
                    items:
                      description: Record is one thing that a koordlet did.
                      properties:
                        cgroup:
                          type: string
                        container:
                          description: The container whose cgroup it is.
                          type: string
                        control:
                          description: Such as cpu.quota. The name is the same on
                            cgroup v1 and v2.
                          type: string
                        error:
                          type: string
                        feature:
                          description: The feature, or the eviction policy.
                          type: string
                        from:
                          type: string
                        item:
                          description: Which of the control's values, such as one
                            disk's.
                          type: string
                        kind:
                          description: Kind says what a Record is about.
                          enum:
                          - setting
                          - adjustment
                          - reclaim
                          - suppression
                          - eviction
                          - interference
                          type: string
                        namespace:
                          type: string
                        outcome:
                          description: The same word as in the metric that counts
                            it. A value that a hook gave a container is "preset".
                          type: string
                        pod:
                          type: string
                        reason:
                          type: string
                        task:
                          description: PLUGIN/ID, for batch work that is not in a
                            pod.
                          type: string
                        time:
                          format: date-time
                          type: string
                        to:
                          type: string
                      required:
                      - kind
                      - outcome
                      - time
                      type: object
                    type: array
                  values:
                    description: What the koordlet holds in the pod's cgroups, and
                      in those above them.
                    items:
                      description: Value is a kernel value and the rule behind it.
                        Its texts are the kernel's own.
                      properties:
                        before:
                          description: What it would hold without Headroom, and will
                            hold again.
                          type: string
                        cgroup:
                          type: string
                        container:
                          description: The container whose cgroup it is.
                          type: string
                        control:
                          description: Such as cpu.quota. The name is the same on
                            cgroup v1 and v2.
                          type: string
                        error:
                          type: string
                        feature:
                          type: string
                        inForce:
                          type: boolean
                        item:
                          description: Which of the control's values, such as one
                            disk's.
                          type: string
                        kernel:
                          description: What the kernel holds, read for this answer.
                          type: string
                        overrides:
                          description: The features that wanted another value, and
                            lost.
                          items:
                            type: string
                          type: array
                        reason:
                          type: string
                        wanted:
                          type: string
                      required:
                      - before
                      - feature
                      - inForce
                      - kernel
                      - reason
                      - wanted
                      type: object
                    type: array
                  warnings:
                    description: What the pod's owner should fix.
                    items:
                      type: string
                    type: array
                type: object
              savings:
                description: Savings is what one node has lent, and what that cost
                  its services. A node keeps 50 hours.
                properties:
                  began:
                    description: Where the node's record begins, whatever was asked
                      for.
                    format: date-time
                    type: string
                  delayMeasured:
                    description: False if the node cannot measure that delay.
                    type: boolean
                  hours:
                    description: The whole node's figures, oldest first.
                    items:
                      description: HourOfLending is what a node lent in one hour of
                        the clock.
                      properties:
                        evicted:
                          description: All that the evicted pods had used. It is counted
                            at the time of the eviction.
                          properties:
                            byteSeconds:
                              type: number
                            coreSeconds:
                              type: number
                          type: object
                        evictions:
                          description: How many were evicted.
                          format: int64
                          type: integer
                        lent:
                          description: Their requests of batch and mid resources,
                            for as long as they ran.
                          properties:
                            byteSeconds:
                              type: number
                            coreSeconds:
                              type: number
                          type: object
                        offered:
                          description: Its allocatable batch resources, and the mid
                            resources that pods requested.
                          properties:
                            byteSeconds:
                              type: number
                            coreSeconds:
                              type: number
                          type: object
                        pods:
                          description: How many pods started.
                          format: int64
                          type: integer
                        start:
                          format: date-time
                          type: string
                        unknownPods:
                          description: How many pods went while the koordlet was down,
                            and may have been evicted.
                          format: int64
                          type: integer
                        unmeasuredSeconds:
                          description: The time for which the koordlet was not measuring.
                            Pods that ran through it are counted all the same.
                          type: number
                        used:
                          description: Their CPU time, and their memory without page
                            cache.
                          properties:
                            byteSeconds:
                              type: number
                            coreSeconds:
                              type: number
                          type: object
                      required:
                      - start
                      type: object
                    type: array
                  services:
                    description: The services that batch work delayed in those hours.
                    items:
                      description: WorkloadDelay is the delay that batch work added
                        to one service.
                      properties:
                        cpuSeconds:
                          type: number
                        ioSeconds:
                          type: number
                        kind:
                          maxLength: 63
                          type: string
                        memorySeconds:
                          type: number
                        name:
                          maxLength: 253
                          type: string
                        namespace:
                          maxLength: 63
                          type: string
                        overBudgetSeconds:
                          description: The time for which some delay was over the
                            service's budget.
                          type: number
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    type: array
                  workloads:
                    description: The same figures by workload, for all of those hours
                      together.
                    items:
                      description: WorkloadLending is what was lent to one workload.
                      properties:
                        evicted:
                          description: All that the evicted pods had used. It is counted
                            at the time of the eviction.
                          properties:
                            byteSeconds:
                              type: number
                            coreSeconds:
                              type: number
                          type: object
                        evictions:
                          description: How many were evicted.
                          format: int64
                          type: integer
                        kind:
                          maxLength: 63
                          type: string
                        lent:
                          description: Their requests of batch and mid resources,
                            for as long as they ran.
                          properties:
                            byteSeconds:
                              type: number
                            coreSeconds:
                              type: number
                          type: object
                        name:
                          maxLength: 253
                          type: string
                        namespace:
                          maxLength: 63
                          type: string
                        pods:
                          description: How many pods started.
                          format: int64
                          type: integer
                        used:
                          description: Their CPU time, and their memory without page
                            cache.
                          properties:
                            byteSeconds:
                              type: number
                            coreSeconds:
                              type: number
                          type: object
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    type: array
                required:
                - began
                type: object
              workload:
                description: Absent if none of the workload's pods has been a service
                  on this node in the last 2 days.
                properties:
                  budget:
                    description: That pod's budget. Absent if it has gone, or the
                      pressure controller is off.
                    properties:
                      cpuPercent:
                        type: number
                      ioPercent:
                        type: number
                      memoryPercent:
                        type: number
                    required:
                    - cpuPercent
                    - ioPercent
                    - memoryPercent
                    type: object
                  method:
                    description: How the node measures delay, as its BatchDelay condition
                      says.
                    type: string
                  pod:
                    description: The pod that was asked about.
                    properties:
                      delay:
                        description: The sum of its hours.
                        properties:
                          cpuSeconds:
                            type: number
                          ioSeconds:
                            type: number
                          memorySeconds:
                            type: number
                          overBudgetSeconds:
                            description: The time for which some delay was over the
                              service's budget.
                            type: number
                        type: object
                      firstSeen:
                        description: When it was first and last measured.
                        format: date-time
                        type: string
                      gone:
                        description: True if it is no longer on the node.
                        type: boolean
                      hours:
                        description: The hours in which it had any delay, oldest first.
                        items:
                          description: HourOfDelay is the delay in one hour of the
                            clock.
                          properties:
                            cpuSeconds:
                              type: number
                            ioSeconds:
                              type: number
                            memorySeconds:
                              type: number
                            overBudgetSeconds:
                              description: The time for which some delay was over
                                the service's budget.
                              type: number
                            start:
                              format: date-time
                              type: string
                          required:
                          - start
                          type: object
                        type: array
                      lastSeen:
                        format: date-time
                        type: string
                      name:
                        type: string
                    required:
                    - delay
                    - firstSeen
                    - lastSeen
                    type: object
                  pods:
                    description: The 20 pods with the most delay, those that have
                      gone included. Their hours are left out.
                    items:
                      description: PodReceipt is the delay of one pod, or of several.
                        Pods that have had the same name count as one.
                      properties:
                        delay:
                          description: The sum of its hours.
                          properties:
                            cpuSeconds:
                              type: number
                            ioSeconds:
                              type: number
                            memorySeconds:
                              type: number
                            overBudgetSeconds:
                              description: The time for which some delay was over
                                the service's budget.
                              type: number
                          type: object
                        firstSeen:
                          description: When it was first and last measured.
                          format: date-time
                          type: string
                        gone:
                          description: True if it is no longer on the node.
                          type: boolean
                        hours:
                          description: The hours in which it had any delay, oldest
                            first.
                          items:
                            description: HourOfDelay is the delay in one hour of the
                              clock.
                            properties:
                              cpuSeconds:
                                type: number
                              ioSeconds:
                                type: number
                              memorySeconds:
                                type: number
                              overBudgetSeconds:
                                description: The time for which some delay was over
                                  the service's budget.
                                type: number
                              start:
                                format: date-time
                                type: string
                            required:
                            - start
                            type: object
                          type: array
                        lastSeen:
                          format: date-time
                          type: string
                        name:
                          type: string
                      required:
                      - delay
                      - firstSeen
                      - lastSeen
                      type: object
                    type: array
                  total:
                    description: The workload's pods together.
                    properties:
                      delay:
                        description: The sum of its hours.
                        properties:
                          cpuSeconds:
                            type: number
                          ioSeconds:
                            type: number
                          memorySeconds:
                            type: number
                          overBudgetSeconds:
                            description: The time for which some delay was over the
                              service's budget.
                            type: number
                        type: object
                      firstSeen:
                        description: When it was first and last measured.
                        format: date-time
                        type: string
                      gone:
                        description: True if it is no longer on the node.
                        type: boolean
                      hours:
                        description: The hours in which it had any delay, oldest first.
                        items:
                          description: HourOfDelay is the delay in one hour of the
                            clock.
                          properties:
                            cpuSeconds:
                              type: number
                            ioSeconds:
                              type: number
                            memorySeconds:
                              type: number
                            overBudgetSeconds:
                              description: The time for which some delay was over
                                the service's budget.
                              type: number
                            start:
                              format: date-time
                              type: string
                          required:
                          - start
                          type: object
                        type: array
                      lastSeen:
                        format: date-time
                        type: string
                      name:
                        type: string
                    required:
                    - delay
                    - firstSeen
                    - lastSeen
                    type: object
                  workload:
                    description: WorkloadName names a pod's controller, such as a
                      Deployment, or a pod that has none.
                    properties:
                      kind:
                        maxLength: 63
                        type: string
                      name:
                        maxLength: 253
                        type: string
                      namespace:
                        maxLength: 63
                        type: string
                    required:
                    - kind
                    - name
                    - namespace
                    type: object
                required:
                - total
                - workload
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: elasticquotaprofiles.quota.koordinator.sh
spec:
  group: quota.koordinator.sh
  names:
    kind: ElasticQuotaProfile
    listKind: ElasticQuotaProfileList
    plural: elasticquotaprofiles
    shortNames:
    - eqp
    singular: elasticquotaprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.quotaName
      name: Quota
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.total.cpu
      name: CPU
      type: string
    - jsonPath: .status.total.memory
      name: Memory
      type: string
    - jsonPath: .status.fault
      name: Fault
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ElasticQuotaProfile keeps a root ElasticQuota as large as the
          nodes that it selects. The pods of that tree run only on them.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ElasticQuotaProfileSpec describes a tree's root.
            properties:
              nodeSelector:
                description: |-
                  A label selector is a label query over a set of resources. The result of matchLabels and
                  matchExpressions are ANDed. An empty label selector matches all objects. A null
                  label selector matches no objects.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              quotaLabels:
                additionalProperties:
                  type: string
                description: More labels for it.
                type: object
              quotaName:
                description: The root quota, which is made in the profile's namespace.
                type: string
              resourceRatio:
                description: 'The part of the nodes'' allocatable that the tree may
                  use: above 0 and at most 1, such as "0.9".'
                type: string
            required:
            - nodeSelector
            - quotaName
            type: object
          status:
            description: ElasticQuotaProfileStatus is written by the manager.
            properties:
              fault:
                description: Why the root quota is not being kept up to date.
                type: string
              nodes:
                description: How many nodes are selected.
                format: int32
                type: integer
              total:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: The root quota's min.
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: devices.scheduling.koordinator.sh
spec:
  group: scheduling.koordinator.sh
  names:
    kind: Device
    listKind: DeviceList
    plural: devices
    singular: device
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.node\.koordinator\.sh/gpu-model
      name: GPU-Model
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Device lists the GPUs and RDMA NICs of the node of the same name.
          The koordlet writes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: DeviceSpec is a node's hardware.
            properties:
              devices:
                description: Sorted by type, then minor.
                items:
                  description: DeviceInfo is one device.
                  properties:
                    conditions:
                      items:
                        description: Condition contains details for one aspect of
                          the current state of this API Resource.
                        properties:
                          lastTransitionTime:
                            description: |-
                              lastTransitionTime is the last time the condition transitioned from one status to another.
                              This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                            format: date-time
                            type: string
                          message:
                            description: |-
                              message is a human readable message indicating details about the transition.
                              This may be an empty string.
                            maxLength: 32768
                            type: string
                          observedGeneration:
                            description: |-
                              observedGeneration represents the .metadata.generation that the condition was set based upon.
                              For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                              with respect to the current state of the instance.
                            format: int64
                            minimum: 0
                            type: integer
                          reason:
                            description: |-
                              reason contains a programmatic identifier indicating the reason for the condition's last transition.
                              Producers of specific condition types may define expected values and meanings for this field,
                              and whether the values are considered a guaranteed API.
                              The value should be a CamelCase string.
                              This field may not be empty.
                            maxLength: 1024
                            minLength: 1
                            pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                            type: string
                          status:
                            description: status of the condition, one of True, False,
                              Unknown.
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: type of condition in CamelCase or in foo.example.com/CamelCase.
                            maxLength: 316
                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                            type: string
                        required:
                        - lastTransitionTime
                        - message
                        - reason
                        - status
                        - type
                        type: object
                      type: array
                    health:
                      default: false
                      type: boolean
                    id:
                      description: A GPU's UUID, or a NIC's PCI address.
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      type: object
                    minor:
                      format: int32
                      type: integer
                    moduleID:
                      format: int32
                      type: integer
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      description: Capacity in a Device, use in a NodeMetric.
                      type: object
                    topology:
                      description: DeviceTopology is where a device is attached.
                      properties:
                        busID:
                          description: The PCI address.
                          type: string
                        nodeID:
                          description: The NUMA node; -1 when unknown.
                          format: int32
                          type: integer
                        pcieID:
                          description: The same for devices behind one PCIe switch.
                          type: string
                        socketID:
                          description: -1 when unknown.
                          format: int32
                          type: integer
                      required:
                      - nodeID
                      - pcieID
                      - socketID
                      type: object
                    type:
                      description: DeviceType is a kind of device.
                      type: string
                    vfGroups:
                      items:
                        description: VirtualFunctionGroup is a set of interchangeable
                          SR-IOV functions.
                        properties:
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                          vfs:
                            items:
                              description: VirtualFunction is one SR-IOV function.
                              properties:
                                busID:
                                  type: string
                                minor:
                                  format: int32
                                  type: integer
                              required:
                              - minor
                              type: object
                            type: array
                        type: object
                      type: array
                  required:
                  - health
                  type: object
                type: array
            type: object
          status:
            description: DeviceStatus records which pods hold devices.
            properties:
              allocations:
                items:
                  description: DeviceAllocation lists the holders of one kind of device.
                  properties:
                    entries:
                      items:
                        description: DeviceAllocationItem is one pod's devices.
                        properties:
                          minors:
                            items:
                              format: int32
                              type: integer
                            type: array
                          name:
                            type: string
                          namespace:
                            type: string
                          uuid:
                            type: string
                        type: object
                      type: array
                    type:
                      description: DeviceType is a kind of device.
                      type: string
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: podmigrationjobs.scheduling.koordinator.sh
spec:
  group: scheduling.koordinator.sh
  names:
    kind: PodMigrationJob
    listKind: PodMigrationJobList
    plural: podmigrationjobs
    shortNames:
    - pmj
    singular: podmigrationjob
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .spec.podRef.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.podRef.name
      name: Pod
      type: string
    - jsonPath: .status.source.nodeName
      name: From
      type: string
    - jsonPath: .status.nodeName
      name: To
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.podRef.name
      name: New-Pod
      priority: 1
      type: string
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: PodMigrationJob moves one pod off its node. A policy of the descheduler
          or a user makes it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PodMigrationJobSpec says which pod moves, and how.
            properties:
              deleteOptions:
                description: Passed to the Eviction API.
                properties:
                  apiVersion:
                    description: |-
                      APIVersion defines the versioned schema of this representation of an object.
                      Servers should convert recognized schemas to the latest internal value, and
                      may reject unrecognized values.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
                    type: string
                  dryRun:
                    description: |-
                      When present, indicates that modifications should not be
                      persisted. An invalid or unrecognized dryRun directive will
                      result in an error response and no further processing of the
                      request. Valid values are:
                      - All: all dry run stages will be processed
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  gracePeriodSeconds:
                    description: |-
                      The duration in seconds before the object should be deleted. Value must be non-negative integer.
                      The value zero indicates delete immediately. If this value is nil, the default grace period for the
                      specified type will be used.
                      Defaults to a per object value if not specified. zero means delete immediately.
                    format: int64
                    type: integer
                  ignoreStoreReadErrorWithClusterBreakingPotential:
                    description: |-
                      if set to true, it will trigger an unsafe deletion of the resource in
                      case the normal deletion flow fails with a corrupt object error.
                      A resource is considered corrupt if it can not be retrieved from
                      the underlying storage successfully because of a) its data can
                      not be transformed e.g. decryption failure, or b) it fails
                      to decode into an object.
                      NOTE: unsafe deletion ignores finalizer constraints, skips
                      precondition checks, and removes the object from the storage.
                      WARNING: This may potentially break the cluster if the workload
                      associated with the resource being unsafe-deleted relies on normal
                      deletion flow. Use only if you REALLY know what you are doing.
                      The default value is false, and the user must opt in to enable it
                    type: boolean
                  kind:
                    description: |-
                      Kind is a string value representing the REST resource this object represents.
                      Servers may infer this from the endpoint the client submits requests to.
                      Cannot be updated.
                      In CamelCase.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                    type: string
                  orphanDependents:
                    description: |-
                      Deprecated: please use the PropagationPolicy, this field will be deprecated in 1.7.
                      Should the dependent objects be orphaned. If true/false, the "orphan"
                      finalizer will be added to/removed from the object's finalizers list.
                      Either this field or PropagationPolicy may be set, but not both.
                    type: boolean
                  preconditions:
                    description: |-
                      Must be fulfilled before a deletion is carried out. If not possible, a 409 Conflict status will be
                      returned.
                    properties:
                      resourceVersion:
                        description: Specifies the target ResourceVersion
                        type: string
                      uid:
                        description: Specifies the target UID.
                        type: string
                    type: object
                  propagationPolicy:
                    description: |-
                      Whether and how garbage collection will be performed.
                      Either this field or OrphanDependents may be set, but not both.
                      The default policy is decided by the existing finalizer set in the
                      metadata.finalizers and the resource-specific default policy.
                      Acceptable values are: 'Orphan' - orphan the dependents; 'Background' -
                      allow the garbage collector to delete the dependents in the background;
                      'Foreground' - a cascading policy that deletes all dependents in the
                      foreground.
                    type: string
                type: object
              mode:
                description: The descheduler's defaultJobMode if unset. It is read
                  once, when the job is first seen.
                enum:
                - ReservationFirst
                - EvictDirectly
                type: string
              paused:
                description: A paused job takes no further step, and keeps its reservation.
                type: boolean
              podRef:
                description: The pod's namespace and name. With a uid, no other pod
                  of that name will do.
                properties:
                  apiVersion:
                    description: API version of the referent.
                    type: string
                  fieldPath:
                    description: |-
                      If referring to a piece of an object instead of an entire object, this string
                      should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                      For example, if the object reference is to a container within a pod, this would take on a value like:
                      "spec.containers{name}" (where "name" refers to the name of the container that triggered
                      the event) or if no container name is specified "spec.containers[2]" (container with
                      index 2 in this pod). This syntax is chosen only to have some well-defined way of
                      referencing a part of an object.
                    type: string
                  kind:
                    description: |-
                      Kind of the referent.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                    type: string
                  name:
                    description: |-
                      Name of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                  namespace:
                    description: |-
                      Namespace of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                    type: string
                  resourceVersion:
                    description: |-
                      Specific resourceVersion to which this reference is made, if any.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                    type: string
                  uid:
                    description: |-
                      UID of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              reservationOptions:
                description: ReservationOptions replace the Reservation that a job
                  would derive from its pod.
                properties:
                  preemptionOptions:
                    description: 'Not supported: a job that has it fails.'
                    type: object
                  reservationRef:
                    description: A Reservation that exists already. The job leaves
                      it in place.
                    properties:
                      apiVersion:
                        description: API version of the referent.
                        type: string
                      fieldPath:
                        description: |-
                          If referring to a piece of an object instead of an entire object, this string
                          should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                          For example, if the object reference is to a container within a pod, this would take on a value like:
                          "spec.containers{name}" (where "name" refers to the name of the container that triggered
                          the event) or if no container name is specified "spec.containers[2]" (container with
                          index 2 in this pod). This syntax is chosen only to have some well-defined way of
                          referencing a part of an object.
                        type: string
                      kind:
                        description: |-
                          Kind of the referent.
                          More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                        type: string
                      name:
                        description: |-
                          Name of the referent.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                        type: string
                      namespace:
                        description: |-
                          Namespace of the referent.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                        type: string
                      resourceVersion:
                        description: |-
                          Specific resourceVersion to which this reference is made, if any.
                          More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                        type: string
                      uid:
                        description: |-
                          UID of the referent.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                  template:
                    description: The metadata and spec of the Reservation to make.
                      What it leaves out comes from the pod.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              targetNode:
                description: The only node on which room is reserved. Any but the
                  pod's own if unset. EvictDirectly cannot steer a pod.
                type: string
              ttl:
                description: 'The job fails this long after its creation, paused or
                  not: 30m if unset or zero. It counts anew from the eviction.'
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: write a duration of at most a year, such as 5m or 1h30m
                  rule: self.matches('^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$') && duration(self)
                    <= duration('8760h')
            required:
            - podRef
            type: object
            x-kubernetes-validations:
            - message: podRef cannot change; make a new job
              rule: self.podRef == oldSelf.podRef
          status:
            description: PodMigrationJobStatus holds all that the descheduler needs
              to resume a job.
            properties:
              conditions:
                items:
                  description: MigrationCondition says whether a step is done, or
                    what it waits for.
                  properties:
                    lastProbeTime:
                      format: date-time
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      description: MigrationStep is the type of a job's condition.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              message:
                type: string
              nodeName:
                description: Where room was reserved.
                type: string
              phase:
                description: Pending until arbitration lets the job start. Write Aborted
                  to stop it.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - Aborted
                type: string
              podRef:
                description: The pod that took the reservation.
                properties:
                  apiVersion:
                    description: API version of the referent.
                    type: string
                  fieldPath:
                    description: |-
                      If referring to a piece of an object instead of an entire object, this string
                      should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                      For example, if the object reference is to a container within a pod, this would take on a value like:
                      "spec.containers{name}" (where "name" refers to the name of the container that triggered
                      the event) or if no container name is specified "spec.containers[2]" (container with
                      index 2 in this pod). This syntax is chosen only to have some well-defined way of
                      referencing a part of an object.
                    type: string
                  kind:
                    description: |-
                      Kind of the referent.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                    type: string
                  name:
                    description: |-
                      Name of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                    type: string
                  namespace:
                    description: |-
                      Namespace of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                    type: string
                  resourceVersion:
                    description: |-
                      Specific resourceVersion to which this reference is made, if any.
                      More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                    type: string
                  uid:
                    description: |-
                      UID of the referent.
                      More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                    type: string
                type: object
                x-kubernetes-map-type: atomic
              reason:
                type: string
              source:
                description: The pod as it was when the job was first seen.
                properties:
                  memoryBytes:
                    format: int64
                    type: integer
                  milliCPU:
                    description: Its measured use, which its replacement is expected
                      to reach.
                    format: int64
                    type: integer
                  mode:
                    description: MigrationMode says whether room is reserved before
                      a pod is evicted.
                    enum:
                    - ReservationFirst
                    - EvictDirectly
                    type: string
                  nodeName:
                    type: string
                  replicas:
                    format: int32
                    type: integer
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                  workloadKind:
                    type: string
                  workloadName:
                    type: string
                required:
                - mode
                - replicas
                - uid
                - workloadKind
                - workloadName
                type: object
              status:
                description: The type of the latest condition, and Complete after
                  success.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: reservations.scheduling.koordinator.sh
spec:
  group: scheduling.koordinator.sh
  names:
    kind: Reservation
    listKind: ReservationList
    plural: reservations
    singular: reservation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.allocatable.cpu
      name: CPU
      type: string
    - jsonPath: .status.allocated.cpu
      name: CPU-Taken
      type: string
    - jsonPath: .status.allocatable.memory
      name: Memory
      type: string
    - jsonPath: .status.allocated.memory
      name: Memory-Taken
      type: string
    - jsonPath: .status.expires
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.allocateOnce
      name: Once
      priority: 1
      type: boolean
    - jsonPath: .status.conditions[-1:].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Reservation keeps room on a node for pods that have not come
          yet. koord-scheduler places it and writes its status.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: |-
              ReservationSpec says what to keep, for whom and for how long. With no ttl, timeToLiveInSeconds
              or expires it lasts 24 hours; with several, the earliest counts.
            properties:
              allocateOnce:
                default: true
                description: If true, the first owner to be bound ends it. If false,
                  owners share it and give their part back when they leave.
                type: boolean
              allocatePolicy:
                description: Aligned, the default, lets an owner add the node's free
                  room to what is left. Restricted does not.
                enum:
                - Aligned
                - Restricted
                type: string
              expires:
                description: When it ends.
                format: date-time
                pattern: ^[-0-9]+T[0-9:]+(\.[0-9]+)?(Z|[-+][01][0-9]:[0-5][0-9])$
                type: string
              nodeName:
                description: Pins it to a node, as does the template's nodeName.
                type: string
              owners:
                description: 'The pods that may use it: those that match any entry.'
                items:
                  description: ReservationOwner matches a pod that meets all that
                    it states.
                  properties:
                    controller:
                      description: One of the pod's ownerReferences, or its Deployment
                        or CronJob.
                      properties:
                        apiVersion:
                          type: string
                        blockOwnerDeletion:
                          description: Has no bearing on the match.
                          type: boolean
                        controller:
                          type: boolean
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Defaults to the template's namespace, if it
                            states one.
                          type: string
                        uid:
                          description: |-
                            UID is a type that holds unique ID values, including UUIDs.  Because we
                            don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                            intent and helps make sure that UIDs and names do not get conflated.
                          type: string
                      type: object
                    labelSelector:
                      description: |-
                        A label selector is a label query over a set of resources. The result of matchLabels and
                        matchExpressions are ANDed. An empty label selector matches all objects. A null
                        label selector matches no objects.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    object:
                      description: The pod itself, by namespace, name or uid.
                      properties:
                        apiVersion:
                          description: API version of the referent.
                          type: string
                        fieldPath:
                          description: |-
                            If referring to a piece of an object instead of an entire object, this string
                            should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                            For example, if the object reference is to a container within a pod, this would take on a value like:
                            "spec.containers{name}" (where "name" refers to the name of the container that triggered
                            the event) or if no container name is specified "spec.containers[2]" (container with
                            index 2 in this pod). This syntax is chosen only to have some well-defined way of
                            referencing a part of an object.
                          type: string
                        kind:
                          description: |-
                            Kind of the referent.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                          type: string
                        name:
                          description: |-
                            Name of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                        namespace:
                          description: |-
                            Namespace of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                          type: string
                        resourceVersion:
                          description: |-
                            Specific resourceVersion to which this reference is made, if any.
                            More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                          type: string
                        uid:
                          description: |-
                            UID of the referent.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                maxItems: 256
                type: array
              preAllocation:
                description: Not supported.
                type: boolean
                x-kubernetes-validations:
                - message: is not supported; a Reservation is placed in free room
                    only
                  rule: '!self'
              preAllocationPolicy:
                description: Bears only on preAllocation.
                properties:
                  enableMultiple:
                    type: boolean
                  mode:
                    enum:
                    - Default
                    - Cluster
                    type: string
                type: object
              resourceOwners:
                description: One more entry of owners.
                properties:
                  controller:
                    description: One of the pod's ownerReferences, or its Deployment
                      or CronJob.
                    properties:
                      apiVersion:
                        type: string
                      blockOwnerDeletion:
                        description: Has no bearing on the match.
                        type: boolean
                      controller:
                        type: boolean
                      kind:
                        type: string
                      name:
                        type: string
                      namespace:
                        description: Defaults to the template's namespace, if it states
                          one.
                        type: string
                      uid:
                        description: |-
                          UID is a type that holds unique ID values, including UUIDs.  Because we
                          don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                          intent and helps make sure that UIDs and names do not get conflated.
                        type: string
                    type: object
                  labelSelector:
                    description: |-
                      A label selector is a label query over a set of resources. The result of matchLabels and
                      matchExpressions are ANDed. An empty label selector matches all objects. A null
                      label selector matches no objects.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  object:
                    description: The pod itself, by namespace, name or uid.
                    properties:
                      apiVersion:
                        description: API version of the referent.
                        type: string
                      fieldPath:
                        description: |-
                          If referring to a piece of an object instead of an entire object, this string
                          should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                          For example, if the object reference is to a container within a pod, this would take on a value like:
                          "spec.containers{name}" (where "name" refers to the name of the container that triggered
                          the event) or if no container name is specified "spec.containers[2]" (container with
                          index 2 in this pod). This syntax is chosen only to have some well-defined way of
                          referencing a part of an object.
                        type: string
                      kind:
                        description: |-
                          Kind of the referent.
                          More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                        type: string
                      name:
                        description: |-
                          Name of the referent.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                        type: string
                      namespace:
                        description: |-
                          Namespace of the referent.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                        type: string
                      resourceVersion:
                        description: |-
                          Specific resourceVersion to which this reference is made, if any.
                          More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                        type: string
                      uid:
                        description: |-
                          UID of the referent.
                          More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                type: object
              taints:
                description: Keep out the owners whose reservation affinity does not
                  tolerate them.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
              template:
                description: A pod template. The Reservation is placed as that pod
                  would be, and keeps what it requests.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              timeToLiveInSeconds:
                description: The same as ttl.
                format: int32
                minimum: 0
                type: integer
              ttl:
                description: How long it lasts from its creation, such as 90m. "0"
                  is no limit.
                type: string
                x-kubernetes-validations:
                - message: write a duration such as 90m or 48h
                  rule: duration(self) >= duration('0s')
              unschedulable:
                description: Keeps the room but lets no more owners in.
                type: boolean
            type: object
            x-kubernetes-validations:
            - message: list the pods that may use it under owners
              rule: has(self.resourceOwners) || has(self.owners) && size(self.owners)
                > 0
          status:
            default:
              phase: Pending
            description: ReservationStatus is the only record of where a Reservation
              is and what it keeps.
            properties:
              allocatable:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: What the template requested.
                type: object
              allocated:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: What its owners request of allocatable.
                type: object
              conditions:
                items:
                  description: ReservationCondition is one fact about a Reservation.
                  properties:
                    lastProbeTime:
                      format: date-time
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      description: ReservationConditionType names a condition.
                      type: string
                  type: object
                type: array
              currentOwners:
                description: The pods that are bound into it. Once it has Succeeded,
                  the pod that took it.
                items:
                  description: ObjectReference contains enough information to let
                    you inspect or modify the referred object.
                  properties:
                    apiVersion:
                      description: API version of the referent.
                      type: string
                    fieldPath:
                      description: |-
                        If referring to a piece of an object instead of an entire object, this string
                        should contain a valid JSON/Go field access statement, such as desiredState.manifest.containers[2].
                        For example, if the object reference is to a container within a pod, this would take on a value like:
                        "spec.containers{name}" (where "name" refers to the name of the container that triggered
                        the event) or if no container name is specified "spec.containers[2]" (container with
                        index 2 in this pod). This syntax is chosen only to have some well-defined way of
                        referencing a part of an object.
                      type: string
                    kind:
                      description: |-
                        Kind of the referent.
                        More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
                      type: string
                    name:
                      description: |-
                        Name of the referent.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                    namespace:
                      description: |-
                        Namespace of the referent.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/
                      type: string
                    resourceVersion:
                      description: |-
                        Specific resourceVersion to which this reference is made, if any.
                        More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#concurrency-control-and-consistency
                      type: string
                    uid:
                      description: |-
                        UID of the referent.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#uids
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                type: array
              deviceAllocated:
                description: Its devices, in the form of a pod's annotation scheduling.koordinator.sh/device-allocated.
                type: string
              expires:
                description: When it ends, unless it is taken first.
                format: date-time
                type: string
              nodeName:
                type: string
              phase:
                description: ReservationPhase is where a Reservation is in its life.
                type: string
              resourceStatus:
                description: Its CPUs and NUMA nodes, in the form of a pod's annotation
                  scheduling.koordinator.sh/resource-status.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, kept for compatibility with Koordinator
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: elasticquotas.scheduling.sigs.k8s.io
spec:
  group: scheduling.sigs.k8s.io
  names:
    kind: ElasticQuota
    listKind: ElasticQuotaList
    plural: elasticquotas
    shortNames:
    - eq
    singular: elasticquota
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.parent
      name: Parent
      type: string
    - jsonPath: .spec.min.cpu
      name: CPU-Min
      type: string
    - jsonPath: .spec.max.cpu
      name: CPU-Max
      type: string
    - jsonPath: .status.used.cpu
      name: CPU-Used
      type: string
    - jsonPath: .status.runtime.cpu
      name: CPU-Runtime
      type: string
    - jsonPath: .spec.min.memory
      name: Memory-Min
      priority: 1
      type: string
    - jsonPath: .spec.max.memory
      name: Memory-Max
      priority: 1
      type: string
    - jsonPath: .status.used.memory
      name: Memory-Used
      type: string
    - jsonPath: .status.runtime.memory
      name: Memory-Runtime
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ElasticQuota is a share of the cluster. Its labels place it in
          a tree, and its name is unique across namespaces.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ElasticQuotaSpec bounds the requests of a quota's pods.
            properties:
              max:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: Never exceeded. A resource that is left out has the parent's
                  limit, or none at the top.
                type: object
              min:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: Always to be had. What the quota does not need of it
                  is lent to others.
                type: object
            type: object
          status:
            description: ElasticQuotaStatus is written by the scheduler. A parent's
              figures include its children's.
            properties:
              borrowed:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: The use above min.
                type: object
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lent:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: The part of min that other quotas are using.
                type: object
              parent:
                type: string
              request:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: Requested by all pods, pending ones too.
                type: object
              runtime:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: The quota's share at present, given what all quotas request.
                type: object
              used:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: Requested by the pods that have a node.
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: unapproved, kept for compatibility with Koordinator
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: podgroups.scheduling.sigs.k8s.io
spec:
  group: scheduling.sigs.k8s.io
  names:
    kind: PodGroup
    listKind: PodGroupList
    plural: podgroups
    shortNames:
    - pg
    singular: podgroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.minMember
      name: Min
      type: integer
    - jsonPath: .status.scheduled
      name: Scheduled
      type: integer
    - jsonPath: .status.running
      name: Running
      type: integer
    - jsonPath: .status.succeeded
      name: Succeeded
      type: integer
    - jsonPath: .status.failed
      name: Failed
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'PodGroup is a gang: pods that are bound together or not at all.
          They name it in the label pod-group.scheduling.sigs.k8s.io.'
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: PodGroupSpec says when a gang may start.
            properties:
              minMember:
                description: How many pods must have a place before any is bound.
                format: int32
                minimum: 0
                type: integer
              minResources:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                  x-kubernetes-int-or-string: true
                description: What the nodes must have free, in all, before the gang
                  is tried.
                type: object
              scheduleTimeoutSeconds:
                description: How long pods keep their places while they wait for the
                  rest. 0 is the scheduler's default.
                format: int32
                minimum: 0
                type: integer
            type: object
          status:
            description: PodGroupStatus is written by the scheduler.
            properties:
              failed:
                format: int32
                type: integer
              occupiedBy:
                description: The workload of the oldest pod, as namespace/name.
                type: string
              phase:
                description: PodGroupPhase is how far a gang has come.
                type: string
              running:
                format: int32
                type: integer
              scheduleStartTime:
                description: When there were first enough pods.
                format: date-time
                type: string
              scheduled:
                description: Pods that have been bound, finished ones too.
                format: int32
                type: integer
              succeeded:
                format: int32
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: nodemetrics.slo.koordinator.sh
spec:
  group: slo.koordinator.sh
  names:
    kind: NodeMetric
    listKind: NodeMetricList
    plural: nodemetrics
    singular: nodemetric
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodeMetric.nodeUsage.resources.cpu
      name: CPU
      type: string
    - jsonPath: .status.nodeMetric.nodeUsage.resources.memory
      name: Memory
      type: string
    - jsonPath: .status.nodeMetric.pressure.cpu
      name: CPU-PSI%
      type: number
    - jsonPath: .status.nodeMetric.pressure.memory
      name: Mem-PSI%
      type: number
    - jsonPath: .status.nodeMetric.pressure.io
      name: IO-PSI%
      type: number
    - jsonPath: .status.updateTime
      name: Reported
      type: date
    - jsonPath: .status.nodeMetric.memory.cold
      name: Cold
      priority: 1
      type: string
    - jsonPath: .status.nodeMetric.disk.read
      name: Disk-Read/s
      priority: 1
      type: string
    - jsonPath: .status.nodeMetric.disk.write
      name: Disk-Write/s
      priority: 1
      type: string
    - jsonPath: .status.nodeMetric.network.receive
      name: Net-RX/s
      priority: 1
      type: string
    - jsonPath: .status.nodeMetric.network.transmit
      name: Net-TX/s
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeMetric is the measured use of the node of the same name. The manager writes the spec and the koordlet the status.
          What could not be measured is left out, and a condition says why.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodeMetricSpec tells the koordlet what to report.
            properties:
              metricCollectPolicy:
                description: NodeMetricCollectPolicy sets a report's period, windows
                  and meaning of memory.
                properties:
                  aggregateDurationSeconds:
                    description: 'The window that usage is averaged over: 300 by default,
                      from 10 to 43200.'
                    format: int64
                    type: integer
                  forecastRiskPercent:
                    description: The accepted risk that use exceeds the forecast peak,
                      from 0.1 to 50. The koordlet's default if unset.
                    type: number
                  nodeAggregatePolicy:
                    description: 'The windows of the node''s percentiles: 5m, 10m
                      and 30m by default.'
                    properties:
                      durations:
                        items:
                          type: string
                        type: array
                    type: object
                  nodeMemoryCollectPolicy:
                    description: 'What counts as used memory: usageWithoutPageCache
                      by default.'
                    enum:
                    - usageWithHotPageCache
                    - usageWithoutPageCache
                    - usageWithPageCache
                    type: string
                  reportIntervalSeconds:
                    description: 'The time between reports: 60 by default, at least
                      5.'
                    format: int64
                    type: integer
                type: object
            type: object
          status:
            description: NodeMetricStatus is one report. Figures are averages over
              aggregateDurationSeconds.
            properties:
              bands:
                description: The limit, use and forecast peaks of Prod pods.
                properties:
                  errors:
                    description: Errors is how far off the long-term forecast has
                      been on this node, for koord-manager to pool.
                    properties:
                      cpu:
                        format: byte
                        maxLength: 256
                        type: string
                      memory:
                        format: byte
                        maxLength: 256
                        type: string
                    type: object
                  historySeconds:
                    description: HistorySeconds is how much history the forecasts
                      rest on.
                    format: int64
                    type: integer
                  inheritingPods:
                    description: InheritingPods is how many pods have a history that
                      begins with their workload's.
                    format: int32
                    type: integer
                  limit:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                      x-kubernetes-int-or-string: true
                    description: Limit is the sum of the prod pods' requests.
                    type: object
                  longTerm:
                    description: LongTerm looks hours ahead and feeds the mid resources.
                    properties:
                      horizonSeconds:
                        description: HorizonSeconds is how far ahead the forecast
                          looks.
                        format: int64
                        type: integer
                      peak:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: Peak is the highest usage expected within the
                          horizon.
                        type: object
                      reservation:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: Reservation is the limit less the peak, or zero.
                        type: object
                    type: object
                  pooledNodes:
                    description: PooledNodes is how many nodes' errors the long-term
                      margin comes from, or 0 for this node's alone.
                    format: int32
                    type: integer
                  riskPercent:
                    description: RiskPercent is the accepted risk that the real peak
                      exceeds a forecast one.
                    type: number
                  shortTerm:
                    description: ShortTerm looks minutes ahead and feeds the batch
                      resources.
                    properties:
                      horizonSeconds:
                        description: HorizonSeconds is how far ahead the forecast
                          looks.
                        format: int64
                        type: integer
                      peak:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: Peak is the highest usage expected within the
                          horizon.
                        type: object
                      reservation:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: Reservation is the limit less the peak, or zero.
                        type: object
                    type: object
                  usage:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                      x-kubernetes-int-or-string: true
                    description: Usage is what they use now.
                    type: object
                  wantedHistories:
                    description: WantedHistories names the workloads of new pods,
                      until the node's NodeForecastInput has answered.
                    items:
                      description: WorkloadReference names a workload.
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      - namespace
                      type: object
                    maxItems: 16
                    type: array
                required:
                - longTerm
                - shortTerm
                type: object
              conditions:
                description: 'One per capability: whether this node has it, and if
                  not, why.'
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              hostApplicationMetric:
                items:
                  description: HostApplicationMetricInfo is the use of one application
                    that runs outside Kubernetes.
                  properties:
                    cpi:
                      description: Cycles per instruction.
                      type: number
                    disk:
                      description: DiskUsage is block I/O per second, over all physical
                        disks.
                      properties:
                        busy:
                          description: The percentage of time that the busiest disk
                            had I/O in flight. The node only.
                          type: number
                        iops:
                          description: Read and write operations.
                          format: int64
                          type: integer
                        read:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes read.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        write:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes written.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                      required:
                      - iops
                      - read
                      - write
                      type: object
                    memory:
                      description: MemoryDetail splits memory by how recently it was
                        used.
                      properties:
                        cold:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Anonymous and file pages that have gone untouched
                            for the koordlet's --cold-memory-age.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        hot:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Memory in use, page cache included, that is
                            not cold.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        workingSet:
                          anyOf:
                          - type: integer
                          - type: string
                          description: 'What the kubelet evicts by: all charged memory
                            less inactive file pages.'
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                      type: object
                    name:
                      type: string
                    network:
                      description: NetworkUsage is traffic per second.
                      properties:
                        receive:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes received.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        speed:
                          anyOf:
                          - type: integer
                          - type: string
                          description: The links' speeds added up, in bits per second.
                            The node only.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        transmit:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes sent.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                      required:
                      - receive
                      - transmit
                      type: object
                    pressure:
                      description: Pressure is the percentage of time in which some
                        task waited for a resource (the kernel's PSI).
                      properties:
                        cpu:
                          type: number
                        io:
                          type: number
                        memory:
                          type: number
                      type: object
                    priority:
                      type: string
                    qos:
                      type: string
                    throttled:
                      description: The percentage of CFS periods in which the CPU
                        limit was hit. Absent without a limit.
                      type: number
                    usage:
                      description: ResourceMap is an amount of resources, and of each
                        device's resources.
                      properties:
                        devices:
                          items:
                            description: DeviceInfo is one device.
                            properties:
                              conditions:
                                items:
                                  description: Condition contains details for one
                                    aspect of the current state of this API Resource.
                                  properties:
                                    lastTransitionTime:
                                      description: |-
                                        lastTransitionTime is the last time the condition transitioned from one status to another.
                                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                      format: date-time
                                      type: string
                                    message:
                                      description: |-
                                        message is a human readable message indicating details about the transition.
                                        This may be an empty string.
                                      maxLength: 32768
                                      type: string
                                    observedGeneration:
                                      description: |-
                                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                        with respect to the current state of the instance.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    reason:
                                      description: |-
                                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                        Producers of specific condition types may define expected values and meanings for this field,
                                        and whether the values are considered a guaranteed API.
                                        The value should be a CamelCase string.
                                        This field may not be empty.
                                      maxLength: 1024
                                      minLength: 1
                                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                      type: string
                                    status:
                                      description: status of the condition, one of
                                        True, False, Unknown.
                                      enum:
                                      - "True"
                                      - "False"
                                      - Unknown
                                      type: string
                                    type:
                                      description: type of condition in CamelCase
                                        or in foo.example.com/CamelCase.
                                      maxLength: 316
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                      type: string
                                  required:
                                  - lastTransitionTime
                                  - message
                                  - reason
                                  - status
                                  - type
                                  type: object
                                type: array
                              health:
                                default: false
                                type: boolean
                              id:
                                description: A GPU's UUID, or a NIC's PCI address.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                              minor:
                                format: int32
                                type: integer
                              moduleID:
                                format: int32
                                type: integer
                              resources:
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                  x-kubernetes-int-or-string: true
                                description: Capacity in a Device, use in a NodeMetric.
                                type: object
                              topology:
                                description: DeviceTopology is where a device is attached.
                                properties:
                                  busID:
                                    description: The PCI address.
                                    type: string
                                  nodeID:
                                    description: The NUMA node; -1 when unknown.
                                    format: int32
                                    type: integer
                                  pcieID:
                                    description: The same for devices behind one PCIe
                                      switch.
                                    type: string
                                  socketID:
                                    description: -1 when unknown.
                                    format: int32
                                    type: integer
                                required:
                                - nodeID
                                - pcieID
                                - socketID
                                type: object
                              type:
                                description: DeviceType is a kind of device.
                                type: string
                              vfGroups:
                                items:
                                  description: VirtualFunctionGroup is a set of interchangeable
                                    SR-IOV functions.
                                  properties:
                                    labels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    vfs:
                                      items:
                                        description: VirtualFunction is one SR-IOV
                                          function.
                                        properties:
                                          busID:
                                            type: string
                                          minor:
                                            format: int32
                                            type: integer
                                        required:
                                        - minor
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - health
                            type: object
                          type: array
                        resources:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          description: ResourceList is a set of (resource name, quantity)
                            pairs.
                          type: object
                      type: object
                  type: object
                type: array
              interference:
                description: The services that their neighbours have slowed lately.
                items:
                  description: Interference is a service that was slowed by its neighbours.
                  properties:
                    antagonist:
                      description: The pod that was shown to be the cause. Absent
                        while none is.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        workload:
                          description: The scheduler takes the workload's other pods
                            to behave alike.
                          properties:
                            kind:
                              type: string
                            name:
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                      required:
                      - name
                      - namespace
                      - workload
                      type: object
                    evidence:
                      description: The figures, in a sentence.
                      type: string
                    lastSeen:
                      description: When the victim last suffered.
                      format: date-time
                      type: string
                    victim:
                      description: InterferingPod is a victim or an antagonist, which
                        may since have gone.
                      properties:
                        name:
                          type: string
                        namespace:
                          type: string
                        workload:
                          description: The scheduler takes the workload's other pods
                            to behave alike.
                          properties:
                            kind:
                              type: string
                            name:
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                      required:
                      - name
                      - namespace
                      - workload
                      type: object
                  required:
                  - lastSeen
                  - victim
                  type: object
                type: array
              nodeMetric:
                description: NodeMetricInfo is the whole node's use.
                properties:
                  aggregatedNodeUsages:
                    items:
                      description: AggregatedUsage is the statistics of one window.
                        Usage is empty until samples cover half of it.
                      properties:
                        duration:
                          type: string
                        usage:
                          additionalProperties:
                            description: ResourceMap is an amount of resources, and
                              of each device's resources.
                            properties:
                              devices:
                                items:
                                  description: DeviceInfo is one device.
                                  properties:
                                    conditions:
                                      items:
                                        description: Condition contains details for
                                          one aspect of the current state of this
                                          API Resource.
                                        properties:
                                          lastTransitionTime:
                                            description: |-
                                              lastTransitionTime is the last time the condition transitioned from one status to another.
                                              This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                            format: date-time
                                            type: string
                                          message:
                                            description: |-
                                              message is a human readable message indicating details about the transition.
                                              This may be an empty string.
                                            maxLength: 32768
                                            type: string
                                          observedGeneration:
                                            description: |-
                                              observedGeneration represents the .metadata.generation that the condition was set based upon.
                                              For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                              with respect to the current state of the instance.
                                            format: int64
                                            minimum: 0
                                            type: integer
                                          reason:
                                            description: |-
                                              reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                              Producers of specific condition types may define expected values and meanings for this field,
                                              and whether the values are considered a guaranteed API.
                                              The value should be a CamelCase string.
                                              This field may not be empty.
                                            maxLength: 1024
                                            minLength: 1
                                            pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                            type: string
                                          status:
                                            description: status of the condition,
                                              one of True, False, Unknown.
                                            enum:
                                            - "True"
                                            - "False"
                                            - Unknown
                                            type: string
                                          type:
                                            description: type of condition in CamelCase
                                              or in foo.example.com/CamelCase.
                                            maxLength: 316
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                            type: string
                                        required:
                                        - lastTransitionTime
                                        - message
                                        - reason
                                        - status
                                        - type
                                        type: object
                                      type: array
                                    health:
                                      default: false
                                      type: boolean
                                    id:
                                      description: A GPU's UUID, or a NIC's PCI address.
                                      type: string
                                    labels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    minor:
                                      format: int32
                                      type: integer
                                    moduleID:
                                      format: int32
                                      type: integer
                                    resources:
                                      additionalProperties:
                                        anyOf:
                                        - type: integer
                                        - type: string
                                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                        x-kubernetes-int-or-string: true
                                      description: Capacity in a Device, use in a
                                        NodeMetric.
                                      type: object
                                    topology:
                                      description: DeviceTopology is where a device
                                        is attached.
                                      properties:
                                        busID:
                                          description: The PCI address.
                                          type: string
                                        nodeID:
                                          description: The NUMA node; -1 when unknown.
                                          format: int32
                                          type: integer
                                        pcieID:
                                          description: The same for devices behind
                                            one PCIe switch.
                                          type: string
                                        socketID:
                                          description: -1 when unknown.
                                          format: int32
                                          type: integer
                                      required:
                                      - nodeID
                                      - pcieID
                                      - socketID
                                      type: object
                                    type:
                                      description: DeviceType is a kind of device.
                                      type: string
                                    vfGroups:
                                      items:
                                        description: VirtualFunctionGroup is a set
                                          of interchangeable SR-IOV functions.
                                        properties:
                                          labels:
                                            additionalProperties:
                                              type: string
                                            type: object
                                          vfs:
                                            items:
                                              description: VirtualFunction is one
                                                SR-IOV function.
                                              properties:
                                                busID:
                                                  type: string
                                                minor:
                                                  format: int32
                                                  type: integer
                                              required:
                                              - minor
                                              type: object
                                            type: array
                                        type: object
                                      type: array
                                  required:
                                  - health
                                  type: object
                                type: array
                              resources:
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                  x-kubernetes-int-or-string: true
                                description: ResourceList is a set of (resource name,
                                  quantity) pairs.
                                type: object
                            type: object
                          type: object
                      type: object
                    type: array
                  aggregatedSystemUsages:
                    items:
                      description: AggregatedUsage is the statistics of one window.
                        Usage is empty until samples cover half of it.
                      properties:
                        duration:
                          type: string
                        usage:
                          additionalProperties:
                            description: ResourceMap is an amount of resources, and
                              of each device's resources.
                            properties:
                              devices:
                                items:
                                  description: DeviceInfo is one device.
                                  properties:
                                    conditions:
                                      items:
                                        description: Condition contains details for
                                          one aspect of the current state of this
                                          API Resource.
                                        properties:
                                          lastTransitionTime:
                                            description: |-
                                              lastTransitionTime is the last time the condition transitioned from one status to another.
                                              This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                            format: date-time
                                            type: string
                                          message:
                                            description: |-
                                              message is a human readable message indicating details about the transition.
                                              This may be an empty string.
                                            maxLength: 32768
                                            type: string
                                          observedGeneration:
                                            description: |-
                                              observedGeneration represents the .metadata.generation that the condition was set based upon.
                                              For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                              with respect to the current state of the instance.
                                            format: int64
                                            minimum: 0
                                            type: integer
                                          reason:
                                            description: |-
                                              reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                              Producers of specific condition types may define expected values and meanings for this field,
                                              and whether the values are considered a guaranteed API.
                                              The value should be a CamelCase string.
                                              This field may not be empty.
                                            maxLength: 1024
                                            minLength: 1
                                            pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                            type: string
                                          status:
                                            description: status of the condition,
                                              one of True, False, Unknown.
                                            enum:
                                            - "True"
                                            - "False"
                                            - Unknown
                                            type: string
                                          type:
                                            description: type of condition in CamelCase
                                              or in foo.example.com/CamelCase.
                                            maxLength: 316
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                            type: string
                                        required:
                                        - lastTransitionTime
                                        - message
                                        - reason
                                        - status
                                        - type
                                        type: object
                                      type: array
                                    health:
                                      default: false
                                      type: boolean
                                    id:
                                      description: A GPU's UUID, or a NIC's PCI address.
                                      type: string
                                    labels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    minor:
                                      format: int32
                                      type: integer
                                    moduleID:
                                      format: int32
                                      type: integer
                                    resources:
                                      additionalProperties:
                                        anyOf:
                                        - type: integer
                                        - type: string
                                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                        x-kubernetes-int-or-string: true
                                      description: Capacity in a Device, use in a
                                        NodeMetric.
                                      type: object
                                    topology:
                                      description: DeviceTopology is where a device
                                        is attached.
                                      properties:
                                        busID:
                                          description: The PCI address.
                                          type: string
                                        nodeID:
                                          description: The NUMA node; -1 when unknown.
                                          format: int32
                                          type: integer
                                        pcieID:
                                          description: The same for devices behind
                                            one PCIe switch.
                                          type: string
                                        socketID:
                                          description: -1 when unknown.
                                          format: int32
                                          type: integer
                                      required:
                                      - nodeID
                                      - pcieID
                                      - socketID
                                      type: object
                                    type:
                                      description: DeviceType is a kind of device.
                                      type: string
                                    vfGroups:
                                      items:
                                        description: VirtualFunctionGroup is a set
                                          of interchangeable SR-IOV functions.
                                        properties:
                                          labels:
                                            additionalProperties:
                                              type: string
                                            type: object
                                          vfs:
                                            items:
                                              description: VirtualFunction is one
                                                SR-IOV function.
                                              properties:
                                                busID:
                                                  type: string
                                                minor:
                                                  format: int32
                                                  type: integer
                                              required:
                                              - minor
                                              type: object
                                            type: array
                                        type: object
                                      type: array
                                  required:
                                  - health
                                  type: object
                                type: array
                              resources:
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                  x-kubernetes-int-or-string: true
                                description: ResourceList is a set of (resource name,
                                  quantity) pairs.
                                type: object
                            type: object
                          type: object
                      type: object
                    type: array
                  cpi:
                    description: Cycles per instruction.
                    type: number
                  disk:
                    description: DiskUsage is block I/O per second, over all physical
                      disks.
                    properties:
                      busy:
                        description: The percentage of time that the busiest disk
                          had I/O in flight. The node only.
                        type: number
                      iops:
                        description: Read and write operations.
                        format: int64
                        type: integer
                      read:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Bytes read.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      write:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Bytes written.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                    required:
                    - iops
                    - read
                    - write
                    type: object
                  memory:
                    description: MemoryDetail splits memory by how recently it was
                      used.
                    properties:
                      cold:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Anonymous and file pages that have gone untouched
                          for the koordlet's --cold-memory-age.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      hot:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Memory in use, page cache included, that is not
                          cold.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      workingSet:
                        anyOf:
                        - type: integer
                        - type: string
                        description: 'What the kubelet evicts by: all charged memory
                          less inactive file pages.'
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                    type: object
                  network:
                    description: NetworkUsage is traffic per second.
                    properties:
                      receive:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Bytes received.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      speed:
                        anyOf:
                        - type: integer
                        - type: string
                        description: The links' speeds added up, in bits per second.
                          The node only.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      transmit:
                        anyOf:
                        - type: integer
                        - type: string
                        description: Bytes sent.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                    required:
                    - receive
                    - transmit
                    type: object
                  nodeUsage:
                    description: ResourceMap is an amount of resources, and of each
                      device's resources.
                    properties:
                      devices:
                        items:
                          description: DeviceInfo is one device.
                          properties:
                            conditions:
                              items:
                                description: Condition contains details for one aspect
                                  of the current state of this API Resource.
                                properties:
                                  lastTransitionTime:
                                    description: |-
                                      lastTransitionTime is the last time the condition transitioned from one status to another.
                                      This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                    format: date-time
                                    type: string
                                  message:
                                    description: |-
                                      message is a human readable message indicating details about the transition.
                                      This may be an empty string.
                                    maxLength: 32768
                                    type: string
                                  observedGeneration:
                                    description: |-
                                      observedGeneration represents the .metadata.generation that the condition was set based upon.
                                      For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                      with respect to the current state of the instance.
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  reason:
                                    description: |-
                                      reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                      Producers of specific condition types may define expected values and meanings for this field,
                                      and whether the values are considered a guaranteed API.
                                      The value should be a CamelCase string.
                                      This field may not be empty.
                                    maxLength: 1024
                                    minLength: 1
                                    pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                    type: string
                                  status:
                                    description: status of the condition, one of True,
                                      False, Unknown.
                                    enum:
                                    - "True"
                                    - "False"
                                    - Unknown
                                    type: string
                                  type:
                                    description: type of condition in CamelCase or
                                      in foo.example.com/CamelCase.
                                    maxLength: 316
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                    type: string
                                required:
                                - lastTransitionTime
                                - message
                                - reason
                                - status
                                - type
                                type: object
                              type: array
                            health:
                              default: false
                              type: boolean
                            id:
                              description: A GPU's UUID, or a NIC's PCI address.
                              type: string
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            minor:
                              format: int32
                              type: integer
                            moduleID:
                              format: int32
                              type: integer
                            resources:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                x-kubernetes-int-or-string: true
                              description: Capacity in a Device, use in a NodeMetric.
                              type: object
                            topology:
                              description: DeviceTopology is where a device is attached.
                              properties:
                                busID:
                                  description: The PCI address.
                                  type: string
                                nodeID:
                                  description: The NUMA node; -1 when unknown.
                                  format: int32
                                  type: integer
                                pcieID:
                                  description: The same for devices behind one PCIe
                                    switch.
                                  type: string
                                socketID:
                                  description: -1 when unknown.
                                  format: int32
                                  type: integer
                              required:
                              - nodeID
                              - pcieID
                              - socketID
                              type: object
                            type:
                              description: DeviceType is a kind of device.
                              type: string
                            vfGroups:
                              items:
                                description: VirtualFunctionGroup is a set of interchangeable
                                  SR-IOV functions.
                                properties:
                                  labels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  vfs:
                                    items:
                                      description: VirtualFunction is one SR-IOV function.
                                      properties:
                                        busID:
                                          type: string
                                        minor:
                                          format: int32
                                          type: integer
                                      required:
                                      - minor
                                      type: object
                                    type: array
                                type: object
                              type: array
                          required:
                          - health
                          type: object
                        type: array
                      resources:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: ResourceList is a set of (resource name, quantity)
                          pairs.
                        type: object
                    type: object
                  numaUsages:
                    items:
                      description: NUMAUsage is one NUMA node's use.
                      properties:
                        nodeUsage:
                          description: ResourceMap is an amount of resources, and
                            of each device's resources.
                          properties:
                            devices:
                              items:
                                description: DeviceInfo is one device.
                                properties:
                                  conditions:
                                    items:
                                      description: Condition contains details for
                                        one aspect of the current state of this API
                                        Resource.
                                      properties:
                                        lastTransitionTime:
                                          description: |-
                                            lastTransitionTime is the last time the condition transitioned from one status to another.
                                            This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                          format: date-time
                                          type: string
                                        message:
                                          description: |-
                                            message is a human readable message indicating details about the transition.
                                            This may be an empty string.
                                          maxLength: 32768
                                          type: string
                                        observedGeneration:
                                          description: |-
                                            observedGeneration represents the .metadata.generation that the condition was set based upon.
                                            For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                            with respect to the current state of the instance.
                                          format: int64
                                          minimum: 0
                                          type: integer
                                        reason:
                                          description: |-
                                            reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                            Producers of specific condition types may define expected values and meanings for this field,
                                            and whether the values are considered a guaranteed API.
                                            The value should be a CamelCase string.
                                            This field may not be empty.
                                          maxLength: 1024
                                          minLength: 1
                                          pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                          type: string
                                        status:
                                          description: status of the condition, one
                                            of True, False, Unknown.
                                          enum:
                                          - "True"
                                          - "False"
                                          - Unknown
                                          type: string
                                        type:
                                          description: type of condition in CamelCase
                                            or in foo.example.com/CamelCase.
                                          maxLength: 316
                                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                          type: string
                                      required:
                                      - lastTransitionTime
                                      - message
                                      - reason
                                      - status
                                      - type
                                      type: object
                                    type: array
                                  health:
                                    default: false
                                    type: boolean
                                  id:
                                    description: A GPU's UUID, or a NIC's PCI address.
                                    type: string
                                  labels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  minor:
                                    format: int32
                                    type: integer
                                  moduleID:
                                    format: int32
                                    type: integer
                                  resources:
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                      x-kubernetes-int-or-string: true
                                    description: Capacity in a Device, use in a NodeMetric.
                                    type: object
                                  topology:
                                    description: DeviceTopology is where a device
                                      is attached.
                                    properties:
                                      busID:
                                        description: The PCI address.
                                        type: string
                                      nodeID:
                                        description: The NUMA node; -1 when unknown.
                                        format: int32
                                        type: integer
                                      pcieID:
                                        description: The same for devices behind one
                                          PCIe switch.
                                        type: string
                                      socketID:
                                        description: -1 when unknown.
                                        format: int32
                                        type: integer
                                    required:
                                    - nodeID
                                    - pcieID
                                    - socketID
                                    type: object
                                  type:
                                    description: DeviceType is a kind of device.
                                    type: string
                                  vfGroups:
                                    items:
                                      description: VirtualFunctionGroup is a set of
                                        interchangeable SR-IOV functions.
                                      properties:
                                        labels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        vfs:
                                          items:
                                            description: VirtualFunction is one SR-IOV
                                              function.
                                            properties:
                                              busID:
                                                type: string
                                              minor:
                                                format: int32
                                                type: integer
                                            required:
                                            - minor
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                required:
                                - health
                                type: object
                              type: array
                            resources:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                x-kubernetes-int-or-string: true
                              description: ResourceList is a set of (resource name,
                                quantity) pairs.
                              type: object
                          type: object
                        numaNodeID:
                          format: int32
                          type: integer
                        systemUsage:
                          description: ResourceMap is an amount of resources, and
                            of each device's resources.
                          properties:
                            devices:
                              items:
                                description: DeviceInfo is one device.
                                properties:
                                  conditions:
                                    items:
                                      description: Condition contains details for
                                        one aspect of the current state of this API
                                        Resource.
                                      properties:
                                        lastTransitionTime:
                                          description: |-
                                            lastTransitionTime is the last time the condition transitioned from one status to another.
                                            This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                          format: date-time
                                          type: string
                                        message:
                                          description: |-
                                            message is a human readable message indicating details about the transition.
                                            This may be an empty string.
                                          maxLength: 32768
                                          type: string
                                        observedGeneration:
                                          description: |-
                                            observedGeneration represents the .metadata.generation that the condition was set based upon.
                                            For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                            with respect to the current state of the instance.
                                          format: int64
                                          minimum: 0
                                          type: integer
                                        reason:
                                          description: |-
                                            reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                            Producers of specific condition types may define expected values and meanings for this field,
                                            and whether the values are considered a guaranteed API.
                                            The value should be a CamelCase string.
                                            This field may not be empty.
                                          maxLength: 1024
                                          minLength: 1
                                          pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                          type: string
                                        status:
                                          description: status of the condition, one
                                            of True, False, Unknown.
                                          enum:
                                          - "True"
                                          - "False"
                                          - Unknown
                                          type: string
                                        type:
                                          description: type of condition in CamelCase
                                            or in foo.example.com/CamelCase.
                                          maxLength: 316
                                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                          type: string
                                      required:
                                      - lastTransitionTime
                                      - message
                                      - reason
                                      - status
                                      - type
                                      type: object
                                    type: array
                                  health:
                                    default: false
                                    type: boolean
                                  id:
                                    description: A GPU's UUID, or a NIC's PCI address.
                                    type: string
                                  labels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  minor:
                                    format: int32
                                    type: integer
                                  moduleID:
                                    format: int32
                                    type: integer
                                  resources:
                                    additionalProperties:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                      x-kubernetes-int-or-string: true
                                    description: Capacity in a Device, use in a NodeMetric.
                                    type: object
                                  topology:
                                    description: DeviceTopology is where a device
                                      is attached.
                                    properties:
                                      busID:
                                        description: The PCI address.
                                        type: string
                                      nodeID:
                                        description: The NUMA node; -1 when unknown.
                                        format: int32
                                        type: integer
                                      pcieID:
                                        description: The same for devices behind one
                                          PCIe switch.
                                        type: string
                                      socketID:
                                        description: -1 when unknown.
                                        format: int32
                                        type: integer
                                    required:
                                    - nodeID
                                    - pcieID
                                    - socketID
                                    type: object
                                  type:
                                    description: DeviceType is a kind of device.
                                    type: string
                                  vfGroups:
                                    items:
                                      description: VirtualFunctionGroup is a set of
                                        interchangeable SR-IOV functions.
                                      properties:
                                        labels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        vfs:
                                          items:
                                            description: VirtualFunction is one SR-IOV
                                              function.
                                            properties:
                                              busID:
                                                type: string
                                              minor:
                                                format: int32
                                                type: integer
                                            required:
                                            - minor
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                required:
                                - health
                                type: object
                              type: array
                            resources:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                x-kubernetes-int-or-string: true
                              description: ResourceList is a set of (resource name,
                                quantity) pairs.
                              type: object
                          type: object
                      required:
                      - numaNodeID
                      type: object
                    type: array
                  pressure:
                    description: Pressure is the percentage of time in which some
                      task waited for a resource (the kernel's PSI).
                    properties:
                      cpu:
                        type: number
                      io:
                        type: number
                      memory:
                        type: number
                    type: object
                  recentUsage:
                    description: The node's use over the last 10 seconds. A sharp
                      change in it sends a report early.
                    properties:
                      devices:
                        items:
                          description: DeviceInfo is one device.
                          properties:
                            conditions:
                              items:
                                description: Condition contains details for one aspect
                                  of the current state of this API Resource.
                                properties:
                                  lastTransitionTime:
                                    description: |-
                                      lastTransitionTime is the last time the condition transitioned from one status to another.
                                      This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                    format: date-time
                                    type: string
                                  message:
                                    description: |-
                                      message is a human readable message indicating details about the transition.
                                      This may be an empty string.
                                    maxLength: 32768
                                    type: string
                                  observedGeneration:
                                    description: |-
                                      observedGeneration represents the .metadata.generation that the condition was set based upon.
                                      For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                      with respect to the current state of the instance.
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  reason:
                                    description: |-
                                      reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                      Producers of specific condition types may define expected values and meanings for this field,
                                      and whether the values are considered a guaranteed API.
                                      The value should be a CamelCase string.
                                      This field may not be empty.
                                    maxLength: 1024
                                    minLength: 1
                                    pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                    type: string
                                  status:
                                    description: status of the condition, one of True,
                                      False, Unknown.
                                    enum:
                                    - "True"
                                    - "False"
                                    - Unknown
                                    type: string
                                  type:
                                    description: type of condition in CamelCase or
                                      in foo.example.com/CamelCase.
                                    maxLength: 316
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                    type: string
                                required:
                                - lastTransitionTime
                                - message
                                - reason
                                - status
                                - type
                                type: object
                              type: array
                            health:
                              default: false
                              type: boolean
                            id:
                              description: A GPU's UUID, or a NIC's PCI address.
                              type: string
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            minor:
                              format: int32
                              type: integer
                            moduleID:
                              format: int32
                              type: integer
                            resources:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                x-kubernetes-int-or-string: true
                              description: Capacity in a Device, use in a NodeMetric.
                              type: object
                            topology:
                              description: DeviceTopology is where a device is attached.
                              properties:
                                busID:
                                  description: The PCI address.
                                  type: string
                                nodeID:
                                  description: The NUMA node; -1 when unknown.
                                  format: int32
                                  type: integer
                                pcieID:
                                  description: The same for devices behind one PCIe
                                    switch.
                                  type: string
                                socketID:
                                  description: -1 when unknown.
                                  format: int32
                                  type: integer
                              required:
                              - nodeID
                              - pcieID
                              - socketID
                              type: object
                            type:
                              description: DeviceType is a kind of device.
                              type: string
                            vfGroups:
                              items:
                                description: VirtualFunctionGroup is a set of interchangeable
                                  SR-IOV functions.
                                properties:
                                  labels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  vfs:
                                    items:
                                      description: VirtualFunction is one SR-IOV function.
                                      properties:
                                        busID:
                                          type: string
                                        minor:
                                          format: int32
                                          type: integer
                                      required:
                                      - minor
                                      type: object
                                    type: array
                                type: object
                              type: array
                          required:
                          - health
                          type: object
                        type: array
                      resources:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: ResourceList is a set of (resource name, quantity)
                          pairs.
                        type: object
                    type: object
                  systemUsage:
                    description: What is in no pod and no host application. Its memory
                      never includes page cache.
                    properties:
                      devices:
                        items:
                          description: DeviceInfo is one device.
                          properties:
                            conditions:
                              items:
                                description: Condition contains details for one aspect
                                  of the current state of this API Resource.
                                properties:
                                  lastTransitionTime:
                                    description: |-
                                      lastTransitionTime is the last time the condition transitioned from one status to another.
                                      This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                    format: date-time
                                    type: string
                                  message:
                                    description: |-
                                      message is a human readable message indicating details about the transition.
                                      This may be an empty string.
                                    maxLength: 32768
                                    type: string
                                  observedGeneration:
                                    description: |-
                                      observedGeneration represents the .metadata.generation that the condition was set based upon.
                                      For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                      with respect to the current state of the instance.
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  reason:
                                    description: |-
                                      reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                      Producers of specific condition types may define expected values and meanings for this field,
                                      and whether the values are considered a guaranteed API.
                                      The value should be a CamelCase string.
                                      This field may not be empty.
                                    maxLength: 1024
                                    minLength: 1
                                    pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                    type: string
                                  status:
                                    description: status of the condition, one of True,
                                      False, Unknown.
                                    enum:
                                    - "True"
                                    - "False"
                                    - Unknown
                                    type: string
                                  type:
                                    description: type of condition in CamelCase or
                                      in foo.example.com/CamelCase.
                                    maxLength: 316
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                    type: string
                                required:
                                - lastTransitionTime
                                - message
                                - reason
                                - status
                                - type
                                type: object
                              type: array
                            health:
                              default: false
                              type: boolean
                            id:
                              description: A GPU's UUID, or a NIC's PCI address.
                              type: string
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            minor:
                              format: int32
                              type: integer
                            moduleID:
                              format: int32
                              type: integer
                            resources:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                x-kubernetes-int-or-string: true
                              description: Capacity in a Device, use in a NodeMetric.
                              type: object
                            topology:
                              description: DeviceTopology is where a device is attached.
                              properties:
                                busID:
                                  description: The PCI address.
                                  type: string
                                nodeID:
                                  description: The NUMA node; -1 when unknown.
                                  format: int32
                                  type: integer
                                pcieID:
                                  description: The same for devices behind one PCIe
                                    switch.
                                  type: string
                                socketID:
                                  description: -1 when unknown.
                                  format: int32
                                  type: integer
                              required:
                              - nodeID
                              - pcieID
                              - socketID
                              type: object
                            type:
                              description: DeviceType is a kind of device.
                              type: string
                            vfGroups:
                              items:
                                description: VirtualFunctionGroup is a set of interchangeable
                                  SR-IOV functions.
                                properties:
                                  labels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  vfs:
                                    items:
                                      description: VirtualFunction is one SR-IOV function.
                                      properties:
                                        busID:
                                          type: string
                                        minor:
                                          format: int32
                                          type: integer
                                      required:
                                      - minor
                                      type: object
                                    type: array
                                type: object
                              type: array
                          required:
                          - health
                          type: object
                        type: array
                      resources:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: ResourceList is a set of (resource name, quantity)
                          pairs.
                        type: object
                    type: object
                  throttled:
                    description: The percentage of CFS periods in which the CPU limit
                      was hit. Absent without a limit.
                    type: number
                type: object
              podsMetric:
                description: Sorted by namespace and name. A pod that has no samples
                  yet is left out.
                items:
                  description: PodMetricInfo is one pod's use.
                  properties:
                    containers:
                      description: Sorted by name. A container that has no samples
                        since the previous report is left out.
                      items:
                        description: ContainerUsage is one container's use since the
                          previous report.
                        properties:
                          memoryBytes:
                            description: The highest working set.
                            format: int64
                            type: integer
                          milliCPU:
                            description: The mean.
                            format: int64
                            type: integer
                          name:
                            type: string
                        required:
                        - memoryBytes
                        - milliCPU
                        - name
                        type: object
                      type: array
                    cpi:
                      description: Cycles per instruction.
                      type: number
                    disk:
                      description: DiskUsage is block I/O per second, over all physical
                        disks.
                      properties:
                        busy:
                          description: The percentage of time that the busiest disk
                            had I/O in flight. The node only.
                          type: number
                        iops:
                          description: Read and write operations.
                          format: int64
                          type: integer
                        read:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes read.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        write:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes written.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                      required:
                      - iops
                      - read
                      - write
                      type: object
                    extensions:
                      description: Free for third parties; Headroom writes nothing
                        here.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    memory:
                      description: MemoryDetail splits memory by how recently it was
                        used.
                      properties:
                        cold:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Anonymous and file pages that have gone untouched
                            for the koordlet's --cold-memory-age.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        hot:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Memory in use, page cache included, that is
                            not cold.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        workingSet:
                          anyOf:
                          - type: integer
                          - type: string
                          description: 'What the kubelet evicts by: all charged memory
                            less inactive file pages.'
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                      type: object
                    name:
                      type: string
                    namespace:
                      type: string
                    network:
                      description: NetworkUsage is traffic per second.
                      properties:
                        receive:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes received.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        speed:
                          anyOf:
                          - type: integer
                          - type: string
                          description: The links' speeds added up, in bits per second.
                            The node only.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        transmit:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes sent.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                      required:
                      - receive
                      - transmit
                      type: object
                    podUsage:
                      description: ResourceMap is an amount of resources, and of each
                        device's resources.
                      properties:
                        devices:
                          items:
                            description: DeviceInfo is one device.
                            properties:
                              conditions:
                                items:
                                  description: Condition contains details for one
                                    aspect of the current state of this API Resource.
                                  properties:
                                    lastTransitionTime:
                                      description: |-
                                        lastTransitionTime is the last time the condition transitioned from one status to another.
                                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                      format: date-time
                                      type: string
                                    message:
                                      description: |-
                                        message is a human readable message indicating details about the transition.
                                        This may be an empty string.
                                      maxLength: 32768
                                      type: string
                                    observedGeneration:
                                      description: |-
                                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                        with respect to the current state of the instance.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    reason:
                                      description: |-
                                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                        Producers of specific condition types may define expected values and meanings for this field,
                                        and whether the values are considered a guaranteed API.
                                        The value should be a CamelCase string.
                                        This field may not be empty.
                                      maxLength: 1024
                                      minLength: 1
                                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                      type: string
                                    status:
                                      description: status of the condition, one of
                                        True, False, Unknown.
                                      enum:
                                      - "True"
                                      - "False"
                                      - Unknown
                                      type: string
                                    type:
                                      description: type of condition in CamelCase
                                        or in foo.example.com/CamelCase.
                                      maxLength: 316
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                      type: string
                                  required:
                                  - lastTransitionTime
                                  - message
                                  - reason
                                  - status
                                  - type
                                  type: object
                                type: array
                              health:
                                default: false
                                type: boolean
                              id:
                                description: A GPU's UUID, or a NIC's PCI address.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                              minor:
                                format: int32
                                type: integer
                              moduleID:
                                format: int32
                                type: integer
                              resources:
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                  x-kubernetes-int-or-string: true
                                description: Capacity in a Device, use in a NodeMetric.
                                type: object
                              topology:
                                description: DeviceTopology is where a device is attached.
                                properties:
                                  busID:
                                    description: The PCI address.
                                    type: string
                                  nodeID:
                                    description: The NUMA node; -1 when unknown.
                                    format: int32
                                    type: integer
                                  pcieID:
                                    description: The same for devices behind one PCIe
                                      switch.
                                    type: string
                                  socketID:
                                    description: -1 when unknown.
                                    format: int32
                                    type: integer
                                required:
                                - nodeID
                                - pcieID
                                - socketID
                                type: object
                              type:
                                description: DeviceType is a kind of device.
                                type: string
                              vfGroups:
                                items:
                                  description: VirtualFunctionGroup is a set of interchangeable
                                    SR-IOV functions.
                                  properties:
                                    labels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    vfs:
                                      items:
                                        description: VirtualFunction is one SR-IOV
                                          function.
                                        properties:
                                          busID:
                                            type: string
                                          minor:
                                            format: int32
                                            type: integer
                                        required:
                                        - minor
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - health
                            type: object
                          type: array
                        resources:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          description: ResourceList is a set of (resource name, quantity)
                            pairs.
                          type: object
                      type: object
                    pressure:
                      description: Pressure is the percentage of time in which some
                        task waited for a resource (the kernel's PSI).
                      properties:
                        cpu:
                          type: number
                        io:
                          type: number
                        memory:
                          type: number
                      type: object
                    priority:
                      description: koord-prod, koord-mid, koord-batch or koord-free.
                      type: string
                    qos:
                      description: LSE, LSR, LS, BE or SYSTEM.
                      type: string
                    throttled:
                      description: The percentage of CFS periods in which the CPU
                        limit was hit. Absent without a limit.
                      type: number
                  type: object
                type: array
              prodPeakMetric:
                description: The expected peak of Prod pods.
                properties:
                  resource:
                    description: ResourceMap is an amount of resources, and of each
                      device's resources.
                    properties:
                      devices:
                        items:
                          description: DeviceInfo is one device.
                          properties:
                            conditions:
                              items:
                                description: Condition contains details for one aspect
                                  of the current state of this API Resource.
                                properties:
                                  lastTransitionTime:
                                    description: |-
                                      lastTransitionTime is the last time the condition transitioned from one status to another.
                                      This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                    format: date-time
                                    type: string
                                  message:
                                    description: |-
                                      message is a human readable message indicating details about the transition.
                                      This may be an empty string.
                                    maxLength: 32768
                                    type: string
                                  observedGeneration:
                                    description: |-
                                      observedGeneration represents the .metadata.generation that the condition was set based upon.
                                      For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                      with respect to the current state of the instance.
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  reason:
                                    description: |-
                                      reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                      Producers of specific condition types may define expected values and meanings for this field,
                                      and whether the values are considered a guaranteed API.
                                      The value should be a CamelCase string.
                                      This field may not be empty.
                                    maxLength: 1024
                                    minLength: 1
                                    pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                    type: string
                                  status:
                                    description: status of the condition, one of True,
                                      False, Unknown.
                                    enum:
                                    - "True"
                                    - "False"
                                    - Unknown
                                    type: string
                                  type:
                                    description: type of condition in CamelCase or
                                      in foo.example.com/CamelCase.
                                    maxLength: 316
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                    type: string
                                required:
                                - lastTransitionTime
                                - message
                                - reason
                                - status
                                - type
                                type: object
                              type: array
                            health:
                              default: false
                              type: boolean
                            id:
                              description: A GPU's UUID, or a NIC's PCI address.
                              type: string
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            minor:
                              format: int32
                              type: integer
                            moduleID:
                              format: int32
                              type: integer
                            resources:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                x-kubernetes-int-or-string: true
                              description: Capacity in a Device, use in a NodeMetric.
                              type: object
                            topology:
                              description: DeviceTopology is where a device is attached.
                              properties:
                                busID:
                                  description: The PCI address.
                                  type: string
                                nodeID:
                                  description: The NUMA node; -1 when unknown.
                                  format: int32
                                  type: integer
                                pcieID:
                                  description: The same for devices behind one PCIe
                                    switch.
                                  type: string
                                socketID:
                                  description: -1 when unknown.
                                  format: int32
                                  type: integer
                              required:
                              - nodeID
                              - pcieID
                              - socketID
                              type: object
                            type:
                              description: DeviceType is a kind of device.
                              type: string
                            vfGroups:
                              items:
                                description: VirtualFunctionGroup is a set of interchangeable
                                  SR-IOV functions.
                                properties:
                                  labels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  vfs:
                                    items:
                                      description: VirtualFunction is one SR-IOV function.
                                      properties:
                                        busID:
                                          type: string
                                        minor:
                                          format: int32
                                          type: integer
                                      required:
                                      - minor
                                      type: object
                                    type: array
                                type: object
                              type: array
                          required:
                          - health
                          type: object
                        type: array
                      resources:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: ResourceList is a set of (resource name, quantity)
                          pairs.
                        type: object
                    type: object
                type: object
              prodReclaimableMetric:
                description: What Prod pods request and are not expected to use.
                properties:
                  resource:
                    description: ResourceMap is an amount of resources, and of each
                      device's resources.
                    properties:
                      devices:
                        items:
                          description: DeviceInfo is one device.
                          properties:
                            conditions:
                              items:
                                description: Condition contains details for one aspect
                                  of the current state of this API Resource.
                                properties:
                                  lastTransitionTime:
                                    description: |-
                                      lastTransitionTime is the last time the condition transitioned from one status to another.
                                      This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                    format: date-time
                                    type: string
                                  message:
                                    description: |-
                                      message is a human readable message indicating details about the transition.
                                      This may be an empty string.
                                    maxLength: 32768
                                    type: string
                                  observedGeneration:
                                    description: |-
                                      observedGeneration represents the .metadata.generation that the condition was set based upon.
                                      For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                      with respect to the current state of the instance.
                                    format: int64
                                    minimum: 0
                                    type: integer
                                  reason:
                                    description: |-
                                      reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                      Producers of specific condition types may define expected values and meanings for this field,
                                      and whether the values are considered a guaranteed API.
                                      The value should be a CamelCase string.
                                      This field may not be empty.
                                    maxLength: 1024
                                    minLength: 1
                                    pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                    type: string
                                  status:
                                    description: status of the condition, one of True,
                                      False, Unknown.
                                    enum:
                                    - "True"
                                    - "False"
                                    - Unknown
                                    type: string
                                  type:
                                    description: type of condition in CamelCase or
                                      in foo.example.com/CamelCase.
                                    maxLength: 316
                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                    type: string
                                required:
                                - lastTransitionTime
                                - message
                                - reason
                                - status
                                - type
                                type: object
                              type: array
                            health:
                              default: false
                              type: boolean
                            id:
                              description: A GPU's UUID, or a NIC's PCI address.
                              type: string
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            minor:
                              format: int32
                              type: integer
                            moduleID:
                              format: int32
                              type: integer
                            resources:
                              additionalProperties:
                                anyOf:
                                - type: integer
                                - type: string
                                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                x-kubernetes-int-or-string: true
                              description: Capacity in a Device, use in a NodeMetric.
                              type: object
                            topology:
                              description: DeviceTopology is where a device is attached.
                              properties:
                                busID:
                                  description: The PCI address.
                                  type: string
                                nodeID:
                                  description: The NUMA node; -1 when unknown.
                                  format: int32
                                  type: integer
                                pcieID:
                                  description: The same for devices behind one PCIe
                                    switch.
                                  type: string
                                socketID:
                                  description: -1 when unknown.
                                  format: int32
                                  type: integer
                              required:
                              - nodeID
                              - pcieID
                              - socketID
                              type: object
                            type:
                              description: DeviceType is a kind of device.
                              type: string
                            vfGroups:
                              items:
                                description: VirtualFunctionGroup is a set of interchangeable
                                  SR-IOV functions.
                                properties:
                                  labels:
                                    additionalProperties:
                                      type: string
                                    type: object
                                  vfs:
                                    items:
                                      description: VirtualFunction is one SR-IOV function.
                                      properties:
                                        busID:
                                          type: string
                                        minor:
                                          format: int32
                                          type: integer
                                      required:
                                      - minor
                                      type: object
                                    type: array
                                type: object
                              type: array
                          required:
                          - health
                          type: object
                        type: array
                      resources:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        description: ResourceList is a set of (resource name, quantity)
                          pairs.
                        type: object
                    type: object
                type: object
              qosMetric:
                description: The pods of each QoS class, together.
                items:
                  description: QoSMetricInfo is the use of all the pods of one QoS
                    class.
                  properties:
                    cpi:
                      description: Cycles per instruction.
                      type: number
                    disk:
                      description: DiskUsage is block I/O per second, over all physical
                        disks.
                      properties:
                        busy:
                          description: The percentage of time that the busiest disk
                            had I/O in flight. The node only.
                          type: number
                        iops:
                          description: Read and write operations.
                          format: int64
                          type: integer
                        read:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes read.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        write:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes written.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                      required:
                      - iops
                      - read
                      - write
                      type: object
                    memory:
                      description: MemoryDetail splits memory by how recently it was
                        used.
                      properties:
                        cold:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Anonymous and file pages that have gone untouched
                            for the koordlet's --cold-memory-age.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        hot:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Memory in use, page cache included, that is
                            not cold.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        workingSet:
                          anyOf:
                          - type: integer
                          - type: string
                          description: 'What the kubelet evicts by: all charged memory
                            less inactive file pages.'
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                      type: object
                    network:
                      description: NetworkUsage is traffic per second.
                      properties:
                        receive:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes received.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        speed:
                          anyOf:
                          - type: integer
                          - type: string
                          description: The links' speeds added up, in bits per second.
                            The node only.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                        transmit:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Bytes sent.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                          x-kubernetes-int-or-string: true
                      required:
                      - receive
                      - transmit
                      type: object
                    pressure:
                      description: Pressure is the percentage of time in which some
                        task waited for a resource (the kernel's PSI).
                      properties:
                        cpu:
                          type: number
                        io:
                          type: number
                        memory:
                          type: number
                      type: object
                    qos:
                      description: LSE, LSR, LS, BE or SYSTEM.
                      type: string
                    throttled:
                      description: The percentage of CFS periods in which the CPU
                        limit was hit. Absent without a limit.
                      type: number
                    usage:
                      description: ResourceMap is an amount of resources, and of each
                        device's resources.
                      properties:
                        devices:
                          items:
                            description: DeviceInfo is one device.
                            properties:
                              conditions:
                                items:
                                  description: Condition contains details for one
                                    aspect of the current state of this API Resource.
                                  properties:
                                    lastTransitionTime:
                                      description: |-
                                        lastTransitionTime is the last time the condition transitioned from one status to another.
                                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                                      format: date-time
                                      type: string
                                    message:
                                      description: |-
                                        message is a human readable message indicating details about the transition.
                                        This may be an empty string.
                                      maxLength: 32768
                                      type: string
                                    observedGeneration:
                                      description: |-
                                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                                        with respect to the current state of the instance.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    reason:
                                      description: |-
                                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                                        Producers of specific condition types may define expected values and meanings for this field,
                                        and whether the values are considered a guaranteed API.
                                        The value should be a CamelCase string.
                                        This field may not be empty.
                                      maxLength: 1024
                                      minLength: 1
                                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                                      type: string
                                    status:
                                      description: status of the condition, one of
                                        True, False, Unknown.
                                      enum:
                                      - "True"
                                      - "False"
                                      - Unknown
                                      type: string
                                    type:
                                      description: type of condition in CamelCase
                                        or in foo.example.com/CamelCase.
                                      maxLength: 316
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                                      type: string
                                  required:
                                  - lastTransitionTime
                                  - message
                                  - reason
                                  - status
                                  - type
                                  type: object
                                type: array
                              health:
                                default: false
                                type: boolean
                              id:
                                description: A GPU's UUID, or a NIC's PCI address.
                                type: string
                              labels:
                                additionalProperties:
                                  type: string
                                type: object
                              minor:
                                format: int32
                                type: integer
                              moduleID:
                                format: int32
                                type: integer
                              resources:
                                additionalProperties:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                                  x-kubernetes-int-or-string: true
                                description: Capacity in a Device, use in a NodeMetric.
                                type: object
                              topology:
                                description: DeviceTopology is where a device is attached.
                                properties:
                                  busID:
                                    description: The PCI address.
                                    type: string
                                  nodeID:
                                    description: The NUMA node; -1 when unknown.
                                    format: int32
                                    type: integer
                                  pcieID:
                                    description: The same for devices behind one PCIe
                                      switch.
                                    type: string
                                  socketID:
                                    description: -1 when unknown.
                                    format: int32
                                    type: integer
                                required:
                                - nodeID
                                - pcieID
                                - socketID
                                type: object
                              type:
                                description: DeviceType is a kind of device.
                                type: string
                              vfGroups:
                                items:
                                  description: VirtualFunctionGroup is a set of interchangeable
                                    SR-IOV functions.
                                  properties:
                                    labels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                    vfs:
                                      items:
                                        description: VirtualFunction is one SR-IOV
                                          function.
                                        properties:
                                          busID:
                                            type: string
                                          minor:
                                            format: int32
                                            type: integer
                                        required:
                                        - minor
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - health
                            type: object
                          type: array
                        resources:
                          additionalProperties:
                            anyOf:
                            - type: integer
                            - type: string
                            pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                            x-kubernetes-int-or-string: true
                          description: ResourceList is a set of (resource name, quantity)
                            pairs.
                          type: object
                      type: object
                  required:
                  - qos
                  type: object
                type: array
              updateTime:
                format: date-time
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: nodeslos.slo.koordinator.sh
spec:
  group: slo.koordinator.sh
  names:
    kind: NodeSLO
    listKind: NodeSLOList
    plural: nodeslos
    singular: nodeslo
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resourceUsedThresholdWithBE.enable
      name: Protect
      type: boolean
    - jsonPath: .spec.resourceUsedThresholdWithBE.cpuSuppressThresholdPercent
      name: Suppress At
      type: integer
    - jsonPath: .spec.resourceUsedThresholdWithBE.memoryEvictThresholdPercent
      name: Evict At
      type: integer
    - jsonPath: .spec.cpuBurstStrategy.policy
      name: Burst
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeSLO is the configuration of one node's koordlet. The manager writes it from
          slo-controller-config and names it after the node.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodeSLOSpec holds the settings of one node. What is absent
              takes its default.
            properties:
              cpuBurstStrategy:
                description: How far a service may run above its CPU limit.
                properties:
                  cfsQuotaBurstPercent:
                    description: The most that the quota is raised to, as a percentage
                      of the CPU limit.
                    format: int64
                    type: integer
                  cfsQuotaBurstPeriodSeconds:
                    description: How long a container may stay at the raised quota;
                      -1 is for ever.
                    format: int64
                    type: integer
                  cpuBurstPercent:
                    description: The kernel's burst, as a percentage of the CPU limit.
                    format: int64
                    maximum: 10000
                    minimum: 0
                    type: integer
                  policy:
                    description: One of none, cpuBurstOnly, cfsQuotaBurstOnly, auto.
                    type: string
                  sharePoolThresholdPercent:
                    description: The load of the shared CPUs at which raised quotas
                      are taken back.
                    format: int64
                    type: integer
                type: object
              extensions:
                description: Settings of other agents. Headroom keeps them and does
                  not read them.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              hostApplications:
                description: Programs that run on the node outside any pod.
                items:
                  description: HostApplicationSpec names a program that runs on the
                    node outside any pod.
                  properties:
                    cgroupPath:
                      description: |-
                        The application's cgroup. With neither this nor systemdUnit it is
                        host-best-effort/NAME for BE, and otherwise host-latency-sensitive/NAME.
                      properties:
                        base:
                          description: CgroupRoot, Kubepods, KubepodsBurstable or
                            KubepodsBesteffort.
                          type: string
                        parentDir:
                          type: string
                        relativePath:
                          type: string
                      type: object
                    name:
                      type: string
                    priority:
                      description: koord-prod, koord-mid, koord-batch or koord-free.
                        If absent, BE is koord-batch and the rest koord-prod.
                      type: string
                    qos:
                      description: LSE, LSR, LS, BE or SYSTEM.
                      type: string
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      description: The cpu and memory that are never lent, however
                        little the application uses.
                      type: object
                    strategy:
                      description: Has no fields.
                      type: object
                    systemdUnit:
                      description: A unit such as redis.service, whose cgroup is followed
                        across restarts. Instead of cgroupPath.
                      type: string
                  type: object
                type: array
              resourceQOSStrategy:
                description: Kernel controls for each QoS class.
                properties:
                  beClass:
                    description: BE pods.
                    properties:
                      blkioQOS:
                        description: BlkIOQOSCfg weighs and limits a class's disk
                          use.
                        properties:
                          blocks:
                            items:
                              description: BlockCfg holds the settings for one disk.
                              properties:
                                ioCfg:
                                  description: IOCfg holds limits, a weight and, for
                                    cgroupRoot, the disk's cost model.
                                  properties:
                                    enableUserModel:
                                      description: Uses the model figures instead
                                        of the kernel's own estimate.
                                      type: boolean
                                    ioWeightPercent:
                                      description: The class's weight on a contended
                                        disk.
                                      format: int64
                                      maximum: 100
                                      minimum: 1
                                      type: integer
                                    modelReadBPS:
                                      description: The disk's sequential read rate
                                        in bytes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadRandIOPS:
                                      description: Its random reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadSeqIOPS:
                                      description: Its sequential reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteBPS:
                                      description: Its sequential write rate.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteRandIOPS:
                                      description: Its random writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteSeqIOPS:
                                      description: Its sequential writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    readBPS:
                                      description: Bytes read per second; 0 is no
                                        limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readIOPS:
                                      description: Reads per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readLatency:
                                      description: The read latency, in microseconds,
                                        above which the disk counts as saturated.
                                      format: int64
                                      type: integer
                                    readLatencyPercent:
                                      description: The percentile to which readLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                    writeBPS:
                                      description: Bytes written per second; 0 is
                                        no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeIOPS:
                                      description: Writes per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeLatency:
                                      description: The same for writes.
                                      format: int64
                                      type: integer
                                    writeLatencyPercent:
                                      description: The percentile to which writeLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                  type: object
                                name:
                                  description: A device path, a volume group or a
                                    pod's volume.
                                  type: string
                                type:
                                  description: device, volumegroup or podvolume.
                                  type: string
                              type: object
                            type: array
                          enable:
                            type: boolean
                        type: object
                      cpuQOS:
                        description: CPUQOSCfg ranks a class in the CPU scheduler.
                        properties:
                          coreExpeller:
                            description: Under coreSched, keeps classes without it
                              off the same physical core.
                            type: boolean
                          enable:
                            type: boolean
                          groupIdentity:
                            description: From -1, which yields to every other class,
                              to 2.
                            format: int64
                            type: integer
                          schedIdle:
                            description: 1 runs the class only when nothing else wants
                              the CPU.
                            format: int64
                            type: integer
                        type: object
                      memoryQOS:
                        description: MemoryQOSCfg protects or restrains the memory
                          of a class.
                        properties:
                          enable:
                            type: boolean
                          lowLimitPercent:
                            description: memory.low, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          minLimitPercent:
                            description: memory.min, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          oomKillGroup:
                            description: 1 makes an OOM kill take the whole container.
                            format: int64
                            type: integer
                          pageCacheEnable:
                            description: Limits the page cache. Anolis kernels only.
                            type: boolean
                          pageCacheLimitPercent:
                            description: The page cache limit, as a percentage of
                              the memory limit.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          pageCacheLimitSize:
                            description: The page cache limit in bytes.
                            format: int64
                            type: integer
                          pageCacheReclaimSync:
                            description: Reclaims page cache in the allocating task
                              rather than in the background.
                            type: boolean
                          priority:
                            description: 0 to 12; the lowest is killed first.
                            format: int64
                            type: integer
                          priorityEnable:
                            description: 1 orders OOM kills by priority.
                            format: int64
                            type: integer
                          throttlingPercent:
                            description: memory.high, as a percentage of the way from
                              request to limit; 0 is off.
                            format: int64
                            minimum: 0
                            type: integer
                          wmarkMinAdj:
                            description: Moves the global minimum watermark for this
                              class, in percent.
                            format: int64
                            maximum: 50
                            minimum: -25
                            type: integer
                          wmarkRatio:
                            description: The percentage of the limit at which background
                              reclaim starts.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          wmarkScalePermill:
                            description: How far below that it stops, in thousandths.
                            format: int64
                            maximum: 1000
                            minimum: 1
                            type: integer
                        type: object
                      networkQOS:
                        description: |-
                          NetworkQOSCfg gives a class a guaranteed share and a ceiling. A number is a percentage of
                          systemStrategy.totalNetworkBandwidth; a string such as "50M" is bits per second.
                        properties:
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Outbound ceiling.
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed outbound.
                            x-kubernetes-int-or-string: true
                          enable:
                            type: boolean
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Inbound ceiling.
                            x-kubernetes-int-or-string: true
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed inbound.
                            x-kubernetes-int-or-string: true
                        type: object
                      resctrlQOS:
                        description: ResctrlQOSCfg gives a class a part of the last-level
                          cache and of memory bandwidth.
                        properties:
                          catRangeEndPercent:
                            description: Where they end.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          catRangeStartPercent:
                            description: Where the class's cache ways start.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          enable:
                            type: boolean
                          mbaPercent:
                            description: The class's ceiling on memory bandwidth.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                        type: object
                    type: object
                  cgroupRoot:
                    description: The root cgroup, for the disk cost model.
                    properties:
                      blkioQOS:
                        description: BlkIOQOSCfg weighs and limits a class's disk
                          use.
                        properties:
                          blocks:
                            items:
                              description: BlockCfg holds the settings for one disk.
                              properties:
                                ioCfg:
                                  description: IOCfg holds limits, a weight and, for
                                    cgroupRoot, the disk's cost model.
                                  properties:
                                    enableUserModel:
                                      description: Uses the model figures instead
                                        of the kernel's own estimate.
                                      type: boolean
                                    ioWeightPercent:
                                      description: The class's weight on a contended
                                        disk.
                                      format: int64
                                      maximum: 100
                                      minimum: 1
                                      type: integer
                                    modelReadBPS:
                                      description: The disk's sequential read rate
                                        in bytes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadRandIOPS:
                                      description: Its random reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadSeqIOPS:
                                      description: Its sequential reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteBPS:
                                      description: Its sequential write rate.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteRandIOPS:
                                      description: Its random writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteSeqIOPS:
                                      description: Its sequential writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    readBPS:
                                      description: Bytes read per second; 0 is no
                                        limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readIOPS:
                                      description: Reads per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readLatency:
                                      description: The read latency, in microseconds,
                                        above which the disk counts as saturated.
                                      format: int64
                                      type: integer
                                    readLatencyPercent:
                                      description: The percentile to which readLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                    writeBPS:
                                      description: Bytes written per second; 0 is
                                        no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeIOPS:
                                      description: Writes per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeLatency:
                                      description: The same for writes.
                                      format: int64
                                      type: integer
                                    writeLatencyPercent:
                                      description: The percentile to which writeLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                  type: object
                                name:
                                  description: A device path, a volume group or a
                                    pod's volume.
                                  type: string
                                type:
                                  description: device, volumegroup or podvolume.
                                  type: string
                              type: object
                            type: array
                          enable:
                            type: boolean
                        type: object
                      cpuQOS:
                        description: CPUQOSCfg ranks a class in the CPU scheduler.
                        properties:
                          coreExpeller:
                            description: Under coreSched, keeps classes without it
                              off the same physical core.
                            type: boolean
                          enable:
                            type: boolean
                          groupIdentity:
                            description: From -1, which yields to every other class,
                              to 2.
                            format: int64
                            type: integer
                          schedIdle:
                            description: 1 runs the class only when nothing else wants
                              the CPU.
                            format: int64
                            type: integer
                        type: object
                      memoryQOS:
                        description: MemoryQOSCfg protects or restrains the memory
                          of a class.
                        properties:
                          enable:
                            type: boolean
                          lowLimitPercent:
                            description: memory.low, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          minLimitPercent:
                            description: memory.min, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          oomKillGroup:
                            description: 1 makes an OOM kill take the whole container.
                            format: int64
                            type: integer
                          pageCacheEnable:
                            description: Limits the page cache. Anolis kernels only.
                            type: boolean
                          pageCacheLimitPercent:
                            description: The page cache limit, as a percentage of
                              the memory limit.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          pageCacheLimitSize:
                            description: The page cache limit in bytes.
                            format: int64
                            type: integer
                          pageCacheReclaimSync:
                            description: Reclaims page cache in the allocating task
                              rather than in the background.
                            type: boolean
                          priority:
                            description: 0 to 12; the lowest is killed first.
                            format: int64
                            type: integer
                          priorityEnable:
                            description: 1 orders OOM kills by priority.
                            format: int64
                            type: integer
                          throttlingPercent:
                            description: memory.high, as a percentage of the way from
                              request to limit; 0 is off.
                            format: int64
                            minimum: 0
                            type: integer
                          wmarkMinAdj:
                            description: Moves the global minimum watermark for this
                              class, in percent.
                            format: int64
                            maximum: 50
                            minimum: -25
                            type: integer
                          wmarkRatio:
                            description: The percentage of the limit at which background
                              reclaim starts.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          wmarkScalePermill:
                            description: How far below that it stops, in thousandths.
                            format: int64
                            maximum: 1000
                            minimum: 1
                            type: integer
                        type: object
                      networkQOS:
                        description: |-
                          NetworkQOSCfg gives a class a guaranteed share and a ceiling. A number is a percentage of
                          systemStrategy.totalNetworkBandwidth; a string such as "50M" is bits per second.
                        properties:
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Outbound ceiling.
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed outbound.
                            x-kubernetes-int-or-string: true
                          enable:
                            type: boolean
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Inbound ceiling.
                            x-kubernetes-int-or-string: true
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed inbound.
                            x-kubernetes-int-or-string: true
                        type: object
                      resctrlQOS:
                        description: ResctrlQOSCfg gives a class a part of the last-level
                          cache and of memory bandwidth.
                        properties:
                          catRangeEndPercent:
                            description: Where they end.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          catRangeStartPercent:
                            description: Where the class's cache ways start.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          enable:
                            type: boolean
                          mbaPercent:
                            description: The class's ceiling on memory bandwidth.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                        type: object
                    type: object
                  lsClass:
                    description: LS pods.
                    properties:
                      blkioQOS:
                        description: BlkIOQOSCfg weighs and limits a class's disk
                          use.
                        properties:
                          blocks:
                            items:
                              description: BlockCfg holds the settings for one disk.
                              properties:
                                ioCfg:
                                  description: IOCfg holds limits, a weight and, for
                                    cgroupRoot, the disk's cost model.
                                  properties:
                                    enableUserModel:
                                      description: Uses the model figures instead
                                        of the kernel's own estimate.
                                      type: boolean
                                    ioWeightPercent:
                                      description: The class's weight on a contended
                                        disk.
                                      format: int64
                                      maximum: 100
                                      minimum: 1
                                      type: integer
                                    modelReadBPS:
                                      description: The disk's sequential read rate
                                        in bytes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadRandIOPS:
                                      description: Its random reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadSeqIOPS:
                                      description: Its sequential reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteBPS:
                                      description: Its sequential write rate.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteRandIOPS:
                                      description: Its random writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteSeqIOPS:
                                      description: Its sequential writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    readBPS:
                                      description: Bytes read per second; 0 is no
                                        limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readIOPS:
                                      description: Reads per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readLatency:
                                      description: The read latency, in microseconds,
                                        above which the disk counts as saturated.
                                      format: int64
                                      type: integer
                                    readLatencyPercent:
                                      description: The percentile to which readLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                    writeBPS:
                                      description: Bytes written per second; 0 is
                                        no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeIOPS:
                                      description: Writes per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeLatency:
                                      description: The same for writes.
                                      format: int64
                                      type: integer
                                    writeLatencyPercent:
                                      description: The percentile to which writeLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                  type: object
                                name:
                                  description: A device path, a volume group or a
                                    pod's volume.
                                  type: string
                                type:
                                  description: device, volumegroup or podvolume.
                                  type: string
                              type: object
                            type: array
                          enable:
                            type: boolean
                        type: object
                      cpuQOS:
                        description: CPUQOSCfg ranks a class in the CPU scheduler.
                        properties:
                          coreExpeller:
                            description: Under coreSched, keeps classes without it
                              off the same physical core.
                            type: boolean
                          enable:
                            type: boolean
                          groupIdentity:
                            description: From -1, which yields to every other class,
                              to 2.
                            format: int64
                            type: integer
                          schedIdle:
                            description: 1 runs the class only when nothing else wants
                              the CPU.
                            format: int64
                            type: integer
                        type: object
                      memoryQOS:
                        description: MemoryQOSCfg protects or restrains the memory
                          of a class.
                        properties:
                          enable:
                            type: boolean
                          lowLimitPercent:
                            description: memory.low, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          minLimitPercent:
                            description: memory.min, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          oomKillGroup:
                            description: 1 makes an OOM kill take the whole container.
                            format: int64
                            type: integer
                          pageCacheEnable:
                            description: Limits the page cache. Anolis kernels only.
                            type: boolean
                          pageCacheLimitPercent:
                            description: The page cache limit, as a percentage of
                              the memory limit.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          pageCacheLimitSize:
                            description: The page cache limit in bytes.
                            format: int64
                            type: integer
                          pageCacheReclaimSync:
                            description: Reclaims page cache in the allocating task
                              rather than in the background.
                            type: boolean
                          priority:
                            description: 0 to 12; the lowest is killed first.
                            format: int64
                            type: integer
                          priorityEnable:
                            description: 1 orders OOM kills by priority.
                            format: int64
                            type: integer
                          throttlingPercent:
                            description: memory.high, as a percentage of the way from
                              request to limit; 0 is off.
                            format: int64
                            minimum: 0
                            type: integer
                          wmarkMinAdj:
                            description: Moves the global minimum watermark for this
                              class, in percent.
                            format: int64
                            maximum: 50
                            minimum: -25
                            type: integer
                          wmarkRatio:
                            description: The percentage of the limit at which background
                              reclaim starts.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          wmarkScalePermill:
                            description: How far below that it stops, in thousandths.
                            format: int64
                            maximum: 1000
                            minimum: 1
                            type: integer
                        type: object
                      networkQOS:
                        description: |-
                          NetworkQOSCfg gives a class a guaranteed share and a ceiling. A number is a percentage of
                          systemStrategy.totalNetworkBandwidth; a string such as "50M" is bits per second.
                        properties:
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Outbound ceiling.
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed outbound.
                            x-kubernetes-int-or-string: true
                          enable:
                            type: boolean
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Inbound ceiling.
                            x-kubernetes-int-or-string: true
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed inbound.
                            x-kubernetes-int-or-string: true
                        type: object
                      resctrlQOS:
                        description: ResctrlQOSCfg gives a class a part of the last-level
                          cache and of memory bandwidth.
                        properties:
                          catRangeEndPercent:
                            description: Where they end.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          catRangeStartPercent:
                            description: Where the class's cache ways start.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          enable:
                            type: boolean
                          mbaPercent:
                            description: The class's ceiling on memory bandwidth.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                        type: object
                    type: object
                  lsrClass:
                    description: LSR and LSE pods.
                    properties:
                      blkioQOS:
                        description: BlkIOQOSCfg weighs and limits a class's disk
                          use.
                        properties:
                          blocks:
                            items:
                              description: BlockCfg holds the settings for one disk.
                              properties:
                                ioCfg:
                                  description: IOCfg holds limits, a weight and, for
                                    cgroupRoot, the disk's cost model.
                                  properties:
                                    enableUserModel:
                                      description: Uses the model figures instead
                                        of the kernel's own estimate.
                                      type: boolean
                                    ioWeightPercent:
                                      description: The class's weight on a contended
                                        disk.
                                      format: int64
                                      maximum: 100
                                      minimum: 1
                                      type: integer
                                    modelReadBPS:
                                      description: The disk's sequential read rate
                                        in bytes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadRandIOPS:
                                      description: Its random reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadSeqIOPS:
                                      description: Its sequential reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteBPS:
                                      description: Its sequential write rate.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteRandIOPS:
                                      description: Its random writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteSeqIOPS:
                                      description: Its sequential writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    readBPS:
                                      description: Bytes read per second; 0 is no
                                        limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readIOPS:
                                      description: Reads per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readLatency:
                                      description: The read latency, in microseconds,
                                        above which the disk counts as saturated.
                                      format: int64
                                      type: integer
                                    readLatencyPercent:
                                      description: The percentile to which readLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                    writeBPS:
                                      description: Bytes written per second; 0 is
                                        no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeIOPS:
                                      description: Writes per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeLatency:
                                      description: The same for writes.
                                      format: int64
                                      type: integer
                                    writeLatencyPercent:
                                      description: The percentile to which writeLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                  type: object
                                name:
                                  description: A device path, a volume group or a
                                    pod's volume.
                                  type: string
                                type:
                                  description: device, volumegroup or podvolume.
                                  type: string
                              type: object
                            type: array
                          enable:
                            type: boolean
                        type: object
                      cpuQOS:
                        description: CPUQOSCfg ranks a class in the CPU scheduler.
                        properties:
                          coreExpeller:
                            description: Under coreSched, keeps classes without it
                              off the same physical core.
                            type: boolean
                          enable:
                            type: boolean
                          groupIdentity:
                            description: From -1, which yields to every other class,
                              to 2.
                            format: int64
                            type: integer
                          schedIdle:
                            description: 1 runs the class only when nothing else wants
                              the CPU.
                            format: int64
                            type: integer
                        type: object
                      memoryQOS:
                        description: MemoryQOSCfg protects or restrains the memory
                          of a class.
                        properties:
                          enable:
                            type: boolean
                          lowLimitPercent:
                            description: memory.low, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          minLimitPercent:
                            description: memory.min, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          oomKillGroup:
                            description: 1 makes an OOM kill take the whole container.
                            format: int64
                            type: integer
                          pageCacheEnable:
                            description: Limits the page cache. Anolis kernels only.
                            type: boolean
                          pageCacheLimitPercent:
                            description: The page cache limit, as a percentage of
                              the memory limit.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          pageCacheLimitSize:
                            description: The page cache limit in bytes.
                            format: int64
                            type: integer
                          pageCacheReclaimSync:
                            description: Reclaims page cache in the allocating task
                              rather than in the background.
                            type: boolean
                          priority:
                            description: 0 to 12; the lowest is killed first.
                            format: int64
                            type: integer
                          priorityEnable:
                            description: 1 orders OOM kills by priority.
                            format: int64
                            type: integer
                          throttlingPercent:
                            description: memory.high, as a percentage of the way from
                              request to limit; 0 is off.
                            format: int64
                            minimum: 0
                            type: integer
                          wmarkMinAdj:
                            description: Moves the global minimum watermark for this
                              class, in percent.
                            format: int64
                            maximum: 50
                            minimum: -25
                            type: integer
                          wmarkRatio:
                            description: The percentage of the limit at which background
                              reclaim starts.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          wmarkScalePermill:
                            description: How far below that it stops, in thousandths.
                            format: int64
                            maximum: 1000
                            minimum: 1
                            type: integer
                        type: object
                      networkQOS:
                        description: |-
                          NetworkQOSCfg gives a class a guaranteed share and a ceiling. A number is a percentage of
                          systemStrategy.totalNetworkBandwidth; a string such as "50M" is bits per second.
                        properties:
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Outbound ceiling.
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed outbound.
                            x-kubernetes-int-or-string: true
                          enable:
                            type: boolean
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Inbound ceiling.
                            x-kubernetes-int-or-string: true
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed inbound.
                            x-kubernetes-int-or-string: true
                        type: object
                      resctrlQOS:
                        description: ResctrlQOSCfg gives a class a part of the last-level
                          cache and of memory bandwidth.
                        properties:
                          catRangeEndPercent:
                            description: Where they end.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          catRangeStartPercent:
                            description: Where the class's cache ways start.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          enable:
                            type: boolean
                          mbaPercent:
                            description: The class's ceiling on memory bandwidth.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                        type: object
                    type: object
                  policies:
                    description: Which mechanism serves each control.
                    properties:
                      cpuPolicy:
                        description: groupIdentity or coreSched.
                        type: string
                      netQOSPolicy:
                        description: tc or terway-qos.
                        type: string
                    type: object
                  systemClass:
                    description: SYSTEM pods.
                    properties:
                      blkioQOS:
                        description: BlkIOQOSCfg weighs and limits a class's disk
                          use.
                        properties:
                          blocks:
                            items:
                              description: BlockCfg holds the settings for one disk.
                              properties:
                                ioCfg:
                                  description: IOCfg holds limits, a weight and, for
                                    cgroupRoot, the disk's cost model.
                                  properties:
                                    enableUserModel:
                                      description: Uses the model figures instead
                                        of the kernel's own estimate.
                                      type: boolean
                                    ioWeightPercent:
                                      description: The class's weight on a contended
                                        disk.
                                      format: int64
                                      maximum: 100
                                      minimum: 1
                                      type: integer
                                    modelReadBPS:
                                      description: The disk's sequential read rate
                                        in bytes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadRandIOPS:
                                      description: Its random reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelReadSeqIOPS:
                                      description: Its sequential reads per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteBPS:
                                      description: Its sequential write rate.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteRandIOPS:
                                      description: Its random writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    modelWriteSeqIOPS:
                                      description: Its sequential writes per second.
                                      format: int64
                                      minimum: 1
                                      type: integer
                                    readBPS:
                                      description: Bytes read per second; 0 is no
                                        limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readIOPS:
                                      description: Reads per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    readLatency:
                                      description: The read latency, in microseconds,
                                        above which the disk counts as saturated.
                                      format: int64
                                      type: integer
                                    readLatencyPercent:
                                      description: The percentile to which readLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                    writeBPS:
                                      description: Bytes written per second; 0 is
                                        no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeIOPS:
                                      description: Writes per second; 0 is no limit.
                                      format: int64
                                      minimum: 0
                                      type: integer
                                    writeLatency:
                                      description: The same for writes.
                                      format: int64
                                      type: integer
                                    writeLatencyPercent:
                                      description: The percentile to which writeLatency
                                        applies.
                                      format: int64
                                      maximum: 100
                                      minimum: 0
                                      type: integer
                                  type: object
                                name:
                                  description: A device path, a volume group or a
                                    pod's volume.
                                  type: string
                                type:
                                  description: device, volumegroup or podvolume.
                                  type: string
                              type: object
                            type: array
                          enable:
                            type: boolean
                        type: object
                      cpuQOS:
                        description: CPUQOSCfg ranks a class in the CPU scheduler.
                        properties:
                          coreExpeller:
                            description: Under coreSched, keeps classes without it
                              off the same physical core.
                            type: boolean
                          enable:
                            type: boolean
                          groupIdentity:
                            description: From -1, which yields to every other class,
                              to 2.
                            format: int64
                            type: integer
                          schedIdle:
                            description: 1 runs the class only when nothing else wants
                              the CPU.
                            format: int64
                            type: integer
                        type: object
                      memoryQOS:
                        description: MemoryQOSCfg protects or restrains the memory
                          of a class.
                        properties:
                          enable:
                            type: boolean
                          lowLimitPercent:
                            description: memory.low, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          minLimitPercent:
                            description: memory.min, as a percentage of the request.
                            format: int64
                            minimum: 0
                            type: integer
                          oomKillGroup:
                            description: 1 makes an OOM kill take the whole container.
                            format: int64
                            type: integer
                          pageCacheEnable:
                            description: Limits the page cache. Anolis kernels only.
                            type: boolean
                          pageCacheLimitPercent:
                            description: The page cache limit, as a percentage of
                              the memory limit.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          pageCacheLimitSize:
                            description: The page cache limit in bytes.
                            format: int64
                            type: integer
                          pageCacheReclaimSync:
                            description: Reclaims page cache in the allocating task
                              rather than in the background.
                            type: boolean
                          priority:
                            description: 0 to 12; the lowest is killed first.
                            format: int64
                            type: integer
                          priorityEnable:
                            description: 1 orders OOM kills by priority.
                            format: int64
                            type: integer
                          throttlingPercent:
                            description: memory.high, as a percentage of the way from
                              request to limit; 0 is off.
                            format: int64
                            minimum: 0
                            type: integer
                          wmarkMinAdj:
                            description: Moves the global minimum watermark for this
                              class, in percent.
                            format: int64
                            maximum: 50
                            minimum: -25
                            type: integer
                          wmarkRatio:
                            description: The percentage of the limit at which background
                              reclaim starts.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          wmarkScalePermill:
                            description: How far below that it stops, in thousandths.
                            format: int64
                            maximum: 1000
                            minimum: 1
                            type: integer
                        type: object
                      networkQOS:
                        description: |-
                          NetworkQOSCfg gives a class a guaranteed share and a ceiling. A number is a percentage of
                          systemStrategy.totalNetworkBandwidth; a string such as "50M" is bits per second.
                        properties:
                          egressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Outbound ceiling.
                            x-kubernetes-int-or-string: true
                          egressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed outbound.
                            x-kubernetes-int-or-string: true
                          enable:
                            type: boolean
                          ingressLimit:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 100
                            description: Inbound ceiling.
                            x-kubernetes-int-or-string: true
                          ingressRequest:
                            anyOf:
                            - type: integer
                            - type: string
                            default: 0
                            description: Guaranteed inbound.
                            x-kubernetes-int-or-string: true
                        type: object
                      resctrlQOS:
                        description: ResctrlQOSCfg gives a class a part of the last-level
                          cache and of memory bandwidth.
                        properties:
                          catRangeEndPercent:
                            description: Where they end.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          catRangeStartPercent:
                            description: Where the class's cache ways start.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                          enable:
                            type: boolean
                          mbaPercent:
                            description: The class's ceiling on memory bandwidth.
                            format: int64
                            maximum: 100
                            minimum: 0
                            type: integer
                        type: object
                    type: object
                type: object
              resourceUsedThresholdWithBE:
                description: When batch work is throttled or evicted.
                properties:
                  allocatableEvictPriorityThreshold:
                    description: The highest priority that eviction by allocatable
                      may take, at most 7999.
                    format: int32
                    type: integer
                  coldReclaim:
                    description: Frees memory that pods have left untouched.
                    properties:
                      enable:
                        type: boolean
                      mebibytesPerSecond:
                        description: The most that is taken from one pod in a second.
                          The default is 16.
                        format: int64
                        type: integer
                    type: object
                  cpuAllocatableEvictLowerPercent:
                    description: The percentage at which that eviction stops.
                    format: int64
                    minimum: 0
                    type: integer
                  cpuAllocatableEvictThresholdPercent:
                    description: Requests of lent CPU, as a percentage of what is
                      lent, above which eviction starts.
                    format: int64
                    minimum: 0
                    type: integer
                  cpuEvictBESatisfactionLowerPercent:
                    description: Batch pods are evicted when they get no more than
                      this share of the CPU they request.
                    format: int64
                    type: integer
                  cpuEvictBESatisfactionUpperPercent:
                    description: Eviction stops when the rest would get this share.
                    format: int64
                    type: integer
                  cpuEvictBEUsageThresholdPercent:
                    description: Low satisfaction counts only while batch pods use
                      this much of what they are allowed.
                    format: int64
                    type: integer
                  cpuEvictLowerPercent:
                    description: Node CPU use at which that eviction stops.
                    format: int64
                    maximum: 100
                    minimum: 0
                    type: integer
                  cpuEvictPolicy:
                    description: evictByRealLimit or evictByAllocatable.
                    type: string
                  cpuEvictThresholdPercent:
                    description: Node CPU use at which pods that opted in are evicted
                      by priority.
                    format: int64
                    maximum: 100
                    minimum: 0
                    type: integer
                  cpuEvictTimeWindowSeconds:
                    description: The window over which CPU use is averaged for eviction.
                    format: int64
                    type: integer
                  cpuSuppressMinPercent:
                    description: The share of the node's CPU that batch work always
                      keeps.
                    format: int64
                    maximum: 100
                    minimum: 0
                    type: integer
                  cpuSuppressPolicy:
                    description: cpuset or cfsQuota.
                    type: string
                  cpuSuppressThresholdPercent:
                    description: Node CPU use up to which batch work may fill the
                      node. On a node that lends it is 100, which sets no quota.
                    format: int64
                    maximum: 100
                    minimum: 0
                    type: integer
                  enable:
                    description: Switches on suppression and every kind of eviction.
                      On a node that lends it is true unless set to false.
                    type: boolean
                  evictEnabledPriorityThreshold:
                    description: The highest priority that eviction by node use may
                      take.
                    format: int32
                    type: integer
                  interference:
                    description: Finds the batch pod that slows a service, and throttles
                      that one.
                    properties:
                      enable:
                        type: boolean
                      evictAfter:
                        description: The time that it is caught at which it is evicted;
                          0 is never. The default is 3.
                        format: int64
                        type: integer
                      throttleSeconds:
                        description: How long it is throttled each time. The default
                          is 60.
                        format: int64
                        type: integer
                    type: object
                  memoryAllocatableEvictLowerPercent:
                    description: The percentage at which that eviction stops.
                    format: int64
                    minimum: 0
                    type: integer
                  memoryAllocatableEvictThresholdPercent:
                    description: Requests of lent memory, as a percentage of what
                      is lent, above which eviction starts.
                    format: int64
                    minimum: 0
                    type: integer
                  memoryEvictLowerPercent:
                    description: Node memory use at which eviction stops; 2 below
                      the threshold if absent.
                    format: int64
                    maximum: 100
                    minimum: 0
                    type: integer
                  memoryEvictThresholdPercent:
                    description: Node memory use at which eviction starts.
                    format: int64
                    maximum: 100
                    minimum: 0
                    type: integer
                  pressure:
                    description: Cuts batch work's CPU while services wait because
                      of it.
                    properties:
                      cpuPercent:
                        description: The percentage of time that batch work may make
                          a service wait for a CPU. The default is 10.
                        format: int64
                        type: integer
                      enable:
                        type: boolean
                      ioPercent:
                        description: The percentage of time stalled on I/O. The default
                          is 2.
                        format: int64
                        type: integer
                      memoryPercent:
                        description: The percentage of time stalled on memory. The
                          default is 5.
                        format: int64
                        type: integer
                      minBudgetPercent:
                        description: The lowest budget that a pod's annotation can
                          set; at 100 the annotation does nothing. The default is
                          2.
                        format: int64
                        type: integer
                    type: object
                  stopContainersWhenRefused:
                    description: Stops or deletes a batch pod whose eviction is refused
                      while memory, disk space or PIDs run out. On a node that lends
                      it is true.
                    type: boolean
                type: object
              systemStrategy:
                description: Settings of the whole machine.
                properties:
                  memcgReapBackGround:
                    description: 0 or 1. Anolis kernels only.
                    format: int64
                    type: integer
                  minFreeKbytesFactor:
                    description: vm.min_free_kbytes, in ten-thousandths of the node's
                      memory.
                    format: int64
                    type: integer
                  pageCacheLimitEnabled:
                    description: 0 or 1. Anolis kernels only.
                    format: int64
                    type: integer
                  schedFeatures:
                    additionalProperties:
                      type: boolean
                    description: Scheduler features to switch on or off, by name.
                    type: object
                  schedGroupIdentityEnabled:
                    description: 0 or 1. Anolis kernels only.
                    format: int64
                    type: integer
                  schedIdleSaverWmark:
                    description: Anolis kernels only.
                    format: int64
                    type: integer
                  totalNetworkBandwidth:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Bits per second, of which networkQOS percentages
                      are taken.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                    x-kubernetes-int-or-string: true
                  watermarkScaleFactor:
                    description: vm.watermark_scale_factor, 10 to 400.
                    format: int64
                    type: integer
                type: object
            type: object
          status:
            description: 'NodeSLOStatus is empty: a node reports through its NodeMetric.'
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: noderesourcetopologies.topology.node.k8s.io
spec:
  group: topology.node.k8s.io
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    plural: noderesourcetopologies
    shortNames:
    - node-res-topo
    singular: noderesourcetopology
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeResourceTopology describes node resources and their topology.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          topologyPolicies:
            items:
              type: string
            type: array
          zones:
            description: ZoneList contains an array of Zone objects.
            items:
              description: Zone represents a resource topology zone, e.g. socket,
                node, die or core.
              properties:
                attributes:
                  description: AttributeList contains an array of AttributeInfo objects.
                  items:
                    description: AttributeInfo contains one attribute of a Zone.
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                    - name
                    - value
                    type: object
                  type: array
                costs:
                  description: CostList contains an array of CostInfo objects.
                  items:
                    description: CostInfo describes the cost (or distance) between
                      two Zones.
                    properties:
                      name:
                        type: string
                      value:
                        format: int64
                        type: integer
                    required:
                    - name
                    - value
                    type: object
                  type: array
                name:
                  type: string
                parent:
                  type: string
                resources:
                  description: ResourceInfoList contains an array of ResourceInfo
                    objects.
                  items:
                    description: ResourceInfo contains information about one resource
                      type.
                    properties:
                      allocatable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Allocatable quantity of the resource, corresponding to allocatable in
                          node status, i.e. total amount of this resource available to be used by
                          pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      available:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Available is the amount of this resource currently available for new (to
                          be scheduled) pods, i.e. Allocatable minus the resources reserved by
                          currently running pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      capacity:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Capacity of the resource, corresponding to capacity in node status, i.e.
                          total amount of this resource that the node has.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      name:
                        description: Name of the resource.
                        type: string
                    required:
                    - allocatable
                    - available
                    - capacity
                    - name
                    type: object
                  type: array
                type:
                  type: string
              required:
              - name
              - type
              type: object
            type: array
        required:
        - topologyPolicies
        - zones
        type: object
    served: true
    storage: false
  - name: v1alpha2
    schema:
      openAPIV3Schema:
        description: NodeResourceTopology describes node resources and their topology.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          attributes:
            description: AttributeList contains an array of AttributeInfo objects.
            items:
              description: AttributeInfo contains one attribute of a Zone.
              properties:
                name:
                  type: string
                value:
                  type: string
              required:
              - name
              - value
              type: object
            type: array
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          topologyPolicies:
            description: 'DEPRECATED (to be removed in v1beta1): use top level attributes
              if needed'
            items:
              type: string
            type: array
          zones:
            description: ZoneList contains an array of Zone objects.
            items:
              description: Zone represents a resource topology zone, e.g. socket,
                node, die or core.
              properties:
                attributes:
                  description: AttributeList contains an array of AttributeInfo objects.
                  items:
                    description: AttributeInfo contains one attribute of a Zone.
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                    - name
                    - value
                    type: object
                  type: array
                costs:
                  description: CostList contains an array of CostInfo objects.
                  items:
                    description: CostInfo describes the cost (or distance) between
                      two Zones.
                    properties:
                      name:
                        type: string
                      value:
                        format: int64
                        type: integer
                    required:
                    - name
                    - value
                    type: object
                  type: array
                name:
                  type: string
                parent:
                  type: string
                resources:
                  description: ResourceInfoList contains an array of ResourceInfo
                    objects.
                  items:
                    description: ResourceInfo contains information about one resource
                      type.
                    properties:
                      allocatable:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Allocatable quantity of the resource, corresponding to allocatable in
                          node status, i.e. total amount of this resource available to be used by
                          pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      available:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Available is the amount of this resource currently available for new (to
                          be scheduled) pods, i.e. Allocatable minus the resources reserved by
                          currently running pods.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      capacity:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Capacity of the resource, corresponding to capacity in node status, i.e.
                          total amount of this resource that the node has.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?[0-9]{1,2}))?$
                        x-kubernetes-int-or-string: true
                      name:
                        description: Name of the resource.
                        type: string
                    required:
                    - allocatable
                    - available
                    - capacity
                    - name
                    type: object
                  type: array
                type:
                  type: string
              required:
              - name
              - type
              type: object
            type: array
        required:
        - zones
        type: object
    served: true
    storage: true

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: koord-descheduler
  labels:
    app.kubernetes.io/part-of: headroom
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  # It cannot delete a pod, so it cannot pass over a disruption budget.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [list, watch]
  - apiGroups: [scheduling.sigs.k8s.io, scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [podmigrationjobs, reservations]
    verbs: [list, watch, create, delete]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [podmigrationjobs/status]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # To remove the scheduling gate of a pod whose quotas have room, and to say what they use.
  - apiGroups: [""]
    resources: [pods, resourcequotas/status]
    verbs: [patch]
  - apiGroups: [scheduling.sigs.k8s.io, scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims]
    verbs: [list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  # To replace those that outrank services.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    resourceNames: [koord-mid, koord-batch, koord-free]
    verbs: [delete, create, patch]
  - apiGroups: [config.koordinator.sh]
    resources: [clustercolocationprofiles]
    verbs: [get, list, watch]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodeslos]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch, patch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [devices]
    verbs: [list, watch]
  - apiGroups: [quota.koordinator.sh]
    resources: [elasticquotaprofiles]
    verbs: [list, watch, patch]
  - apiGroups: [scheduling.sigs.k8s.io]
    resources: [elasticquotas]
    verbs: [list, watch, create, patch]
  - apiGroups: [analysis.koordinator.sh]
    resources: [recommendations]
    verbs: [get, list, watch, create]
  - apiGroups: [analysis.koordinator.sh]
    resources: [recommendations/status]
    verbs: [update]
  - apiGroups: [forecast.headroom.dev]
    resources: [workloadhistories]
    verbs: [get, create, update]
  - apiGroups: [forecast.headroom.dev]
    resources: [nodeforecastinputs]
    verbs: [create, patch]
  # To make each workload the owner of its Recommendation and its WorkloadHistory.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get]
  # To leave a pod as it is where a profile would get it refused, upset its autoscaler or endanger its Job.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [limitranges, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [autoscaling.k8s.io]
    resources: [verticalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  # To replace a pod that falls back to ordinary capacity.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # To give Kueue the lent quota, and to answer its admission check. Its queues and flavors are only read.
  - apiGroups: [kueue.x-k8s.io]
    resources: [resourceflavors, clusterqueues, localqueues, workloads, cohorts, admissionchecks]
    verbs: [list, watch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [cohorts, admissionchecks]
    resourceNames: [headroom]
    verbs: [create, patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [admissionchecks/status]
    resourceNames: [headroom]
    verbs: [patch]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads/status]
    verbs: [patch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch]
  # To tell whether Karpenter could remove a node.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # It fills in the registrations but cannot create them, so none can outlive an uninstall.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [koord-manager]
    verbs: [list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-inspector
  labels:
    app.kubernetes.io/part-of: headroom
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [slo-controller-config-last-good]
    verbs: [get]
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [get, list]
  - apiGroups: [inspect.headroom.dev]
    resources: [nodeinquiries]
    verbs: [create, get, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-prometheus
  labels:
    app.kubernetes.io/part-of: headroom
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - nonResourceURLs: [/metrics]
    verbs: [get]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-node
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
  # For koordctl doctor.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-allocator
  labels:
    app.kubernetes.io/part-of: headroom
rules:
  - apiGroups: [scheduling.koordinator.sh]
    resources: [allocations]
    verbs: [create]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: koord-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
rules:
  - apiGroups: [slo.koordinator.sh]
    resources: [nodemetrics]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [devices]
    verbs: [list, watch]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations]
    verbs: [list, watch, delete]
  - apiGroups: [scheduling.koordinator.sh]
    resources: [reservations/status]
    verbs: [update]
  # It makes the three built-in quotas. Neither kind has a status subresource.
  - apiGroups: [scheduling.sigs.k8s.io]
    resources: [elasticquotas]
    verbs: [list, watch, create, patch]
  - apiGroups: [scheduling.sigs.k8s.io]
    resources: [podgroups]
    verbs: [list, watch, patch]
  # The PodGroups of scheduler-plugins and of Kubernetes, where the cluster has them.
  - apiGroups: [scheduling.x-k8s.io, scheduling.k8s.io]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [podgroups/status]
    verbs: [patch]
  # No such objects exist: the admission policy lets whoever has this right write allocation annotations.
  - apiGroups: [scheduling.koordinator.sh]
    resources: [allocations]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: koord-descheduler
  labels:
    app.kubernetes.io/part-of: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: koord-descheduler}
subjects:
  - {kind: ServiceAccount, name: koord-descheduler, namespace: "koordinator-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: koord-manager}
subjects:
  - {kind: ServiceAccount, name: koord-manager, namespace: "koordinator-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: headroom-node
  labels:
    app.kubernetes.io/part-of: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headroom-node}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: koord-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: koord-scheduler}
subjects:
  - {kind: ServiceAccount, name: koord-scheduler, namespace: "koordinator-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: koord-scheduler-as-kube-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
  - {kind: ServiceAccount, name: koord-scheduler, namespace: "koordinator-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: koord-scheduler-as-volume-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
  - {kind: ServiceAccount, name: koord-scheduler, namespace: "koordinator-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: koord-descheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [koord-descheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [slo-controller-config-last-good, koord-manager-fallbacks]
    verbs: [update]
  # No create: whoever may create a Secret can have a token of any account in the namespace.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [koord-manager-webhook]
    verbs: [list, watch, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [koord-manager]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: headroom-placeholders
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  # To show Karpenter the room of Reservations. The policy above lets none of their pods run.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: koord-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: headroom-placeholders
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: koord-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [koord-scheduler]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: koord-descheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: koord-descheduler}
subjects:
  - {kind: ServiceAccount, name: koord-descheduler, namespace: "koordinator-system"}

---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: koord-manager}
subjects:
  - {kind: ServiceAccount, name: koord-manager, namespace: "koordinator-system"}

---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: headroom-placeholders
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: koord-manager}
subjects:
  - {kind: ServiceAccount, name: koord-manager, namespace: "koordinator-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: koord-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: headroom-placeholders
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: koord-scheduler}
subjects:
  - {kind: ServiceAccount, name: koord-scheduler, namespace: "koordinator-system"}

---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: koord-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: koord-scheduler}
subjects:
  - {kind: ServiceAccount, name: koord-scheduler, namespace: "koordinator-system"}

---
apiVersion: v1
kind: Service
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
spec:
  selector: {app.kubernetes.io/name: koord-manager}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: koord-descheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: koord-descheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: koord-descheduler, app.kubernetes.io/part-of: headroom}
    spec:
      serviceAccountName: koord-descheduler
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
      priorityClassName: system-cluster-critical
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: koord-descheduler
          image: "localhost/headroom/koord-descheduler:0.1.0"
          imagePullPolicy: IfNotPresent
          resources: {"requests":{"cpu":"50m","memory":"64Mi"}}
          args:
            - --leader-elect-resource-namespace=koordinator-system
            - --addr=:9320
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

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: koord-manager}
  template:
    metadata:
      labels: {app.kubernetes.io/name: koord-manager, app.kubernetes.io/part-of: headroom}
    spec:
      serviceAccountName: koord-manager
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
      priorityClassName: system-cluster-critical
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: koord-manager}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: koord-manager
          image: "localhost/headroom/koord-manager:0.1.0"
          imagePullPolicy: IfNotPresent
          resources: {"requests":{"cpu":"100m","memory":"128Mi"}}
          args:
            - --config-namespace=koordinator-system
            - --addr=:9318
            - --webhook-addr=:10250
          ports:
            - {name: metrics, containerPort: 9318}
            - {name: webhook, containerPort: 10250}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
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
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: koord-scheduler
  labels:
    app.kubernetes.io/part-of: headroom
  namespace: "koordinator-system"
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: koord-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: koord-scheduler, app.kubernetes.io/part-of: headroom}
    spec:
      serviceAccountName: koord-scheduler
      nodeSelector: {"kubernetes.io/os":"linux"}
      tolerations: [{"effect":"NoSchedule","key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]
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
          image: "localhost/headroom/koord-scheduler:0.1.0"
          imagePullPolicy: IfNotPresent
          resources: {"requests":{"cpu":"100m","memory":"128Mi"}}
          args:
            - --leader-elect-resource-namespace=koordinator-system
            - --addr=:9319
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

---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  annotations:
    # AKS otherwise exempts its own namespaces from each webhook, and their pods could take room that is held.
    admissions.enforcer/disabled: "true"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: koord-manager
  labels:
    app.kubernetes.io/part-of: headroom
  annotations:
    # AKS otherwise exempts its own namespaces from each webhook, and their pods could take room that is held.
    admissions.enforcer/disabled: "true"

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-manager-replaces-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  matchConditions:
    - name: caller-is-the-manager
      expression: request.userInfo.username == 'system:serviceaccount:koordinator-system:koord-manager'
  validations:
    - expression: >-
        !(request.namespace in ['kube-system', "koordinator-system"])
      reason: Forbidden
      message: koord-manager may not evict pods in a system namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-node-writes-own-objects
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [slo.koordinator.sh, scheduling.koordinator.sh, topology.node.k8s.io, inspect.headroom.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: ["*/*"]
  matchConditions:
    - name: caller-is-a-koordlet
      expression: >-
        'system:nodes' in request.userInfo.groups ||
        request.userInfo.username == 'system:serviceaccount:koordinator-system:koordlet'
  variables:
    - name: node
      expression: >-
        request.userInfo.username.startsWith('system:node:') ? request.userInfo.username.substring(12) :
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: target
      expression: "(object != null ? object : oldObject).metadata.name"
  validations:
    - expression: variables.node != ''
      reason: Forbidden
      message: these credentials name no node; use the kubelet's kubeconfig or the token mounted in the koordlet's pod
    - expression: variables.target == variables.node
      reason: Forbidden
      messageExpression: >-
        'node ' + variables.node + ' may write only objects named after itself, not ' + variables.target +
        "; check the koordlet's --node-name"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-pod-classes
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, pods/binding, bindings]
  matchConditions:
    - name: names-a-class-or-skips-hooks
      expression: >-
        'koordinator.sh/qosClass' in object.metadata.?annotations.orValue({}) ||
        ['koordinator.sh/qosClass', 'koordinator.sh/priority-class', 'runtimeproxy.koordinator.sh/skip-hookserver']
        .exists(key, key in object.metadata.?labels.orValue({}))
  variables:
    # A class cannot change on a live pod, so one that is older than this policy can still be cleaned up.
    - name: newClass
      expression: >-
        oldObject != null ? '' :
        object.metadata.?labels[?'koordinator.sh/qosClass'].orValue(object.metadata.?annotations[?'koordinator.sh/qosClass'].orValue(''))
    - name: isNewPod
      expression: oldObject == null && request.kind.kind == 'Pod'
    - name: priorityClassName
      expression: object.?spec.?priorityClassName.orValue('')
    - name: labelledPriority
      expression: object.metadata.?labels[?'koordinator.sh/priority-class'].orValue('').lowerAscii().replace('koord-', '')
    - name: ranks
      expression: "{'free': 1, 'batch': 2, 'mid': 3, 'prod': 4, 'product': 4}"
    # The highest class that the label may name.
    - name: highestRank
      expression: >-
        variables.priorityClassName in ['koord-free', 'koord-batch', 'koord-mid'] ? variables.ranks[variables.priorityClassName.substring(6)] :
        variables.priorityClassName != 'koord-prod' &&
        (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?requests.orValue({}).exists(name,
        name in ['kubernetes.io/batch-cpu', 'kubernetes.io/batch-memory', 'kubernetes.io/mid-cpu', 'kubernetes.io/mid-memory'])) ? 3 : 4
    - name: skip
      expression: object.metadata.?labels[?'runtimeproxy.koordinator.sh/skip-hookserver'].orValue('false')
    - name: oldSkip
      expression: "oldObject == null ? 'false' : oldObject.metadata.?labels[?'runtimeproxy.koordinator.sh/skip-hookserver'].orValue('false')"
    - name: granted
      expression: >-
        request.namespace in ['kube-system', "koordinator-system"] ||
        namespaceObject.metadata.?labels[?'headroom.dev/system-pods'].orValue('') == 'allowed' ||
        (oldObject == null && 'system:nodes' in request.userInfo.groups && 'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({})) ||
        authorizer.group('scheduling.koordinator.sh').resource('allocations').check('create').allowed()
    - name: remedy
      expression: "'; remove it, or have an administrator run: kubectl label namespace ' + request.namespace + ' headroom.dev/system-pods=allowed'"
  validations:
    - expression: "variables.newClass.matches('(?i)system') ? variables.granted : true"
      reason: Forbidden
      messageExpression: "'koordinator.sh/qosClass SYSTEM is for node daemons' + variables.remedy"
    - expression: "variables.skip in ['false', variables.oldSkip] ? true : variables.granted"
      reason: Forbidden
      messageExpression: "'label runtimeproxy.koordinator.sh/skip-hookserver is for node daemons' + variables.remedy"
    - expression: >-
        !variables.isNewPod || !variables.newClass.matches('(?i)ls[er]') || variables.priorityClassName == 'koord-prod' ||
        namespaceObject.metadata.?labels[?'headroom.dev/exclusive-cpus'].orValue('') == 'allowed' || variables.granted
      reason: Forbidden
      messageExpression: >-
        'QoS LSE and LSR give a pod CPUs of its own; set priorityClassName to koord-prod, or have an administrator run:' +
        ' kubectl label namespace ' + request.namespace + ' headroom.dev/exclusive-cpus=allowed'
    - expression: >-
        !variables.isNewPod || variables.ranks[?variables.labelledPriority].orValue(0) <= variables.highestRank || variables.granted
      reason: Forbidden
      message: >-
        label koordinator.sh/priority-class names a higher class than the pod's priorityClassName or its lent resources allow;
        remove it, and set priorityClassName to the class that you mean
    # The manager's webhook says the same, but lets everything in while it is down.
    - expression: >-
        request.kind.kind != 'Pod' || variables.newClass.matches(r'(?i)^\s*(be)?\s*$') ||
        !(object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.?resources.?requests.orValue({}).exists(name,
        name in ['kubernetes.io/batch-cpu', 'kubernetes.io/batch-memory']))
      reason: Forbidden
      message: a pod that asks for batch resources must have QoS BE; change koordinator.sh/qosClass
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-cpu-sets
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/resize]
  matchConditions:
    - name: owns-cpus-or-waits-for-some
      expression: >-
        oldObject.metadata.?annotations[?'scheduling.koordinator.sh/resource-status'].orValue('').matches(r'"cpuset"\s*:\s*"\s*\d') ||
        (oldObject.spec.?nodeName.orValue('') == '' && size(oldObject.spec.?schedulingGates.orValue([])) == 0 &&
        oldObject.metadata.?labels[?'koordinator.sh/qosClass']
        .orValue(oldObject.metadata.?annotations[?'koordinator.sh/qosClass'].orValue('')).matches('(?i)ls[er]'))
  variables:
    # The API server stores each quantity in its one canonical form.
    - name: cpuRequests
      expression: >-
        [object, oldObject].map(pod, [string(pod.spec.?resources.?requests[?'cpu'].orValue(''))] +
        (pod.spec.containers + pod.spec.?initContainers.orValue([])).map(c, string(c.?resources.?requests[?'cpu'].orValue(''))))
  validations:
    - expression: variables.cpuRequests[0] == variables.cpuRequests[1]
      reason: Invalid
      message: >-
        the cpu requests of a pod with CPUs of its own cannot change, since its CPU set would not follow;
        resize only its memory, or create a new pod
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-pod-quantities
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
  variables:
    - name: most
      expression: >-
        {'kubernetes.io/batch-cpu': '100M', 'kubernetes.io/mid-cpu': '100M',
        'kubernetes.io/batch-memory': '1Pi', 'kubernetes.io/mid-memory': '1Pi'}
    - name: tooLarge
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).filter(c,
        [c.?resources.?requests.orValue({}), c.?resources.?limits.orValue({})].exists(amounts, amounts.exists(name,
        name in variables.most && quantity(string(amounts[name])).isGreaterThan(quantity(variables.most[name])))))
    - name: notRenamed
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).filter(c,
        [c.?resources.?requests.orValue({}), c.?resources.?limits.orValue({})].exists(amounts,
        'koordinator.sh/batch-cpu' in amounts || 'koordinator.sh/batch-memory' in amounts))
  validations:
    - expression: size(variables.notRenamed) == 0
      reason: Invalid
      messageExpression: >-
        'container ' + variables.notRenamed[0].name + ': koord-manager did not rename koordinator.sh/batch-cpu and batch-memory,' +
        ' and no node has them; write kubernetes.io/batch-cpu and kubernetes.io/batch-memory'
    - expression: size(variables.tooLarge) == 0
      reason: Invalid
      messageExpression: >-
        'container ' + variables.tooLarge[0].name + ': resources has more lent CPU or memory than any node could have;' +
        ' ask for at most 100M of batch-cpu or mid-cpu, which are in millicores, and 1Pi of batch-memory or mid-memory'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-quota-gate
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods]
  matchConditions:
    - name: removes-the-gate
      expression: >-
        oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'headroom.dev/quota') &&
        !object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'headroom.dev/quota')
  validations:
    - expression: >-
        authorizer.group('').resource('resourcequotas').subresource('status').namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: koord-manager removes the scheduling gate headroom.dev/quota when the pod's quotas have room; leave it as it is
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-manager-releases-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: caller-is-the-manager
      expression: request.userInfo.username == 'system:serviceaccount:koordinator-system:koord-manager'
  validations:
    - expression: oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'headroom.dev/quota')
      reason: Forbidden
      message: koord-manager may change only a pod that has the scheduling gate headroom.dev/quota
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-pod-allocations
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A status update can change annotations, and a binding's annotations and labels are copied to its pod.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/status, pods/binding, bindings]
  variables:
    - name: annotations
      expression: object.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"
    - name: written
      expression: >-
        ['scheduling.koordinator.sh/resource-status', 'scheduling.koordinator.sh/device-allocated',
        'scheduling.koordinator.sh/reservation-allocated', 'headroom.dev/unmanaged']
        .filter(key, variables.annotations[?key] != variables.oldAnnotations[?key])
    - name: oldLabels
      expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"
    - name: reclassified
      expression: >-
        (oldObject != null || request.kind.kind == 'Binding') && (
        variables.annotations[?'koordinator.sh/qosClass'] != variables.oldAnnotations[?'koordinator.sh/qosClass'] ||
        ['koordinator.sh/qosClass', 'koordinator.sh/priority-class', 'koordinator.sh/priority']
        .exists(key, object.metadata.?labels[?key] != variables.oldLabels[?key]))
    - name: changedLimits
      expression: >-
        oldObject == null && request.kind.kind == 'Pod' ? [] :
        ['node.koordinator.sh/extended-resource-spec', 'headroom.dev/pod-limits']
        .filter(key, variables.annotations[?key] != variables.oldAnnotations[?key])
    - name: trusted
      expression: >-
        (oldObject == null && 'system:nodes' in request.userInfo.groups && 'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({})) ||
        authorizer.group('scheduling.koordinator.sh').resource('allocations').check('create').allowed()
  validations:
    - expression: "size(variables.written) == 0 ? true : variables.trusted"
      reason: Forbidden
      messageExpression: >-
        'annotation ' + variables.written[0] + ' may be written only by the scheduler or a cluster administrator;' +
        ' leave it as it is, or have the ClusterRole headroom-allocator bound to you'
    # The koordlet finds a static pod's cgroup by this annotation.
    - expression: "oldObject == null && 'kubernetes.io/config.mirror' in variables.annotations ? variables.trusted : true"
      reason: Forbidden
      message: annotation kubernetes.io/config.mirror may be written only by a kubelet; remove it
    - expression: "variables.reclassified ? variables.trusted : true"
      reason: Forbidden
      message: koordinator.sh/qosClass, koordinator.sh/priority-class and koordinator.sh/priority cannot change on a live pod; create a new one
    # The koordlet takes a pod's limits from them.
    - expression: "size(variables.changedLimits) == 0 ? true : variables.trusted"
      reason: Forbidden
      messageExpression: "'annotation ' + variables.changedLimits[0] + ' holds the limits of the pod and cannot change; leave it as it is'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-pending-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods, pods/status, pods/resize]
  matchConditions:
    - name: waits-for-a-node
      expression: oldObject.spec.?nodeName.orValue('') == '' && size(oldObject.spec.?schedulingGates.orValue([])) == 0
  variables:
    - name: changedLabels
      expression: >-
        ['pod-group.scheduling.sigs.k8s.io',
        'pod-group.scheduling.sigs.k8s.io/name',
        'pod-group.scheduling.sigs.k8s.io/min-available',
        'scheduling.x-k8s.io/pod-group',
        'quota.scheduling.koordinator.sh/name',
        'quota.scheduling.koordinator.sh/preemptible'
        ].filter(key, object.metadata.?labels[?key] != oldObject.metadata.?labels[?key])
    - name: changedAnnotations
      expression: >-
        ['gang.scheduling.koordinator.sh/name',
        'gang.scheduling.koordinator.sh/min-available',
        'gang.scheduling.koordinator.sh/total-number',
        'gang.scheduling.koordinator.sh/waiting-time',
        'gang.scheduling.koordinator.sh/mode',
        'gang.scheduling.koordinator.sh/groups',
        'gang.scheduling.koordinator.sh/match-policy',
        'headroom.dev/quota-admitted'
        ].filter(key, object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
    - name: inGang
      expression: >-
        oldObject.metadata.?labels[?'pod-group.scheduling.sigs.k8s.io'].orValue('') != '' ||
        oldObject.metadata.?labels[?'pod-group.scheduling.sigs.k8s.io/name'].orValue('') != '' ||
        oldObject.metadata.?annotations[?'gang.scheduling.koordinator.sh/name'].orValue('') != '' ||
        oldObject.metadata.?labels[?'scheduling.x-k8s.io/pod-group'].orValue('') != '' ||
        has(dyn(oldObject.spec).schedulingGroup)
    - name: remedy
      expression: "' cannot change while the pod waits for a node; delete the pod and create it again with the new value'"
  validations:
    - expression: size(variables.changedLabels) == 0
      reason: Invalid
      messageExpression: "'label ' + variables.changedLabels[0] + variables.remedy"
    - expression: size(variables.changedAnnotations) == 0
      reason: Invalid
      messageExpression: "'annotation ' + variables.changedAnnotations[0] + variables.remedy"
    # A pod outside a gang is bound as soon as it has been checked.
    - expression: request.?subResource.orValue('') != 'resize' || !variables.inGang
      reason: Invalid
      message: >-
        the resources of a gang's pod cannot change while it waits for a node;
        resize it once it has one, or delete the pod and create it again with the new value
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-placeholders
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: headroom-placeholders}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
  validations:
    # The API server gives no node to a pod that has a gate.
    - expression: object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'headroom.dev/placeholder')
      reason: Forbidden
      message: no pod may run in this namespace, so each must keep the scheduling gate headroom.dev/placeholder; use another namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-reservation-owners
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups: [scheduling.koordinator.sh]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [reservations]
  variables:
    - name: spec
      expression: dyn(object).?spec.orValue({})
    - name: owners
      expression: >-
        variables.spec.?owners.orValue([]) + (has(variables.spec.resourceOwners) ? [variables.spec.resourceOwners] : [])
    - name: templateNamespace
      expression: variables.spec.?template.?metadata[?'namespace'].orValue('')
  validations:
    - expression: >-
        variables.owners.all(owner,
        owner.?object[?'namespace'].orValue('') != '' ||
        owner.?object.?uid.orValue('') != '' ||
        owner.?controller[?'namespace'].orValue('') != '' ||
        (has(owner.controller) && variables.templateNamespace != ''))
      message: >-
        an entry of spec.owners names no namespace, so a pod of any namespace can take this Reservation;
        add object: {namespace: NAMESPACE} to the entry
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-manager-replaces-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-manager-replaces-pods
  validationActions: [Deny]

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-node-writes-own-objects
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-node-writes-own-objects
  validationActions: [Deny]

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-pod-classes
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-pod-classes
  validationActions: [Deny]

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-cpu-sets
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-cpu-sets
  validationActions: [Deny]

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-pod-quantities
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-pod-quantities
  validationActions: [Deny]

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-quota-gate
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-quota-gate
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-manager-releases-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-manager-releases-pods
  validationActions: [Deny]

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-pod-allocations
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-pod-allocations
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-pending-pods
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-pending-pods
  validationActions: [Deny]

---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-placeholders
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-placeholders
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-reservation-owners
  labels:
    app.kubernetes.io/part-of: headroom
spec:
  policyName: headroom-reservation-owners
  validationActions: [Warn]
