# The workers of KubeRay's clusters and jobs. KubeRay replaces an evicted worker, and Ray reruns its tasks.
# The head stays an ordinary pod, and so do the workers of a RayService, which answer requests.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-ray
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchLabels:
      ray.io/node-type: worker
    matchExpressions:
      - {key: ray.io/serve, operator: DoesNotExist}
  qosClass: BE
  priorityClassName: koord-batch
  koordinatorPriority: 1000
