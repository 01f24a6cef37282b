# YARN node managers. One holds many tasks, so it is the last batch pod to be evicted.
# The resource manager and HDFS stay ordinary pods.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-hadoop
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [node-manager, yarn-nm]}
  qosClass: BE
  priorityClassName: koord-batch
  koordinatorPriority: 2000
