# Transcoding and rendering Jobs. The work is cut into short pieces that are cheap to redo,
# so these are the first batch pods to be evicted.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-media
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchExpressions:
      - {key: batch.kubernetes.io/job-name, operator: Exists}
      - {key: app.kubernetes.io/component, operator: In, values: [transcode, transcoder, render, renderer]}
  qosClass: BE
  priorityClassName: koord-batch
  koordinatorPriority: 500
