---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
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
