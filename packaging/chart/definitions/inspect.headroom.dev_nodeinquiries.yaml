---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
