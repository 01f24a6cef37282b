# The training nodes of Kubeflow Trainer v2, whose runtimes make a JobSet with a replicated job named node. One lost node
# stalls the rest, so their cpu and memory are mid resources. GPUs are left as they are, and so are launchers and initializers.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-trainer
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchLabels:
      jobset.sigs.k8s.io/replicatedjob-name: node
  qosClass: LS
  priorityClassName: koord-mid
  koordinatorPriority: 2000
