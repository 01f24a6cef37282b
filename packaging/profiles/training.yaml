# The workers of Kubeflow's Training Operator v1. They run for hours and one lost worker stalls the rest, so
# their cpu and memory are mid resources. GPUs are left as they are, and so are masters and launchers.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-training
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchLabels:
      training.kubeflow.org/replica-type: worker
  qosClass: LS
  priorityClassName: koord-mid
  koordinatorPriority: 2000
