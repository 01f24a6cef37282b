# The job pods of GitLab Runner's Kubernetes executor. An eviction fails the build, so they get the
# steadier mid resources, and a build never waits for them. The runner manager stays an ordinary pod.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-gitlab-runners
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchExpressions:
      - {key: job.runner.gitlab.com/pod, operator: Exists}
  qosClass: LS
  priorityClassName: koord-mid
  koordinatorPriority: 1000
  fallbackAfterSeconds: 0
