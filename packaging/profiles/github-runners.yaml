# The runners of GitHub's Actions Runner Controller, in scale sets. An eviction fails the build, so they get
# the steadier mid resources, and a build never waits for them. The listener stays an ordinary pod.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-github-runners
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchExpressions:
      - {key: actions-ephemeral-runner, operator: Exists}
  qosClass: LS
  priorityClassName: koord-mid
  koordinatorPriority: 1000
  fallbackAfterSeconds: 0
