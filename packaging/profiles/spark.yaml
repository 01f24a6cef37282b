# Spark executors, from spark-submit or the Spark operator. Spark replaces an evicted executor and
# reruns its tasks. The driver stays an ordinary pod, since losing it ends the job.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-spark
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchLabels:
      spark-role: executor
  qosClass: BE
  priorityClassName: koord-batch
  koordinatorPriority: 1000
