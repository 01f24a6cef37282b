# The steps of Argo Workflows. Argo runs an evicted step again only under a retryStrategy, so they get the steadier
# mid resources, and only if a node has room at once. The agent and artifact GC pods stay ordinary pods.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-argo-workflows
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchExpressions:
      - {key: workflows.argoproj.io/workflow, operator: Exists}
      - {key: workflows.argoproj.io/component, operator: DoesNotExist}
  qosClass: LS
  priorityClassName: koord-mid
  koordinatorPriority: 1000
  fallbackAfterSeconds: 0
