# Flink task managers, native or from the Flink operator. Losing one rolls the job back to a
# checkpoint, so they get the steadier mid resources. The job manager stays an ordinary pod.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-flink
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchLabels:
      component: taskmanager
    matchExpressions:
      - {key: type, operator: In, values: [flink-native-kubernetes, flink-standalone-kubernetes]}
  qosClass: LS
  priorityClassName: koord-mid
  koordinatorPriority: 1000
