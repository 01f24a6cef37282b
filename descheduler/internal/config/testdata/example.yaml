apiVersion: descheduler/v1alpha2
kind: DeschedulerConfiguration
deschedulingInterval: 1m
maxNoOfPodsToEvictTotal: 50
profiles:
  - name: load
    plugins:
      balance:
        enabled:
          - name: LowNodeLoad
      deschedule:
        enabled:
          - name: RemoveAntagonists
    pluginConfig:
      - name: LowNodeLoad
        args:
          lowThresholds: {cpu: 40, memory: 60}
          highThresholds: {cpu: 70, memory: 85}
      - name: MigrationController
        args:
          namespaces:
            exclude: [kube-system]
          maxMigratingPerWorkload: 10%
  - name: nightly
    timeWindows:
      - {days: [Mon, Tue, Wed, Thu], start: "22:00", end: "05:00", timeZone: Europe/Berlin}
    plugins:
      deschedule:
        enabled:
          - name: PodLifeTime
    pluginConfig:
      - name: PodLifeTime
        args:
          maxPodLifeTimeSeconds: 604800
          labelSelector:
            matchLabels: {app: leaky}
