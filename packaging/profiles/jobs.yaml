# The pods of Jobs and CronJobs. An evicted pod is run again, and does not count against backoffLimit.
# A JobSet's Jobs are left alone, since its pods usually depend on each other.
apiVersion: config.koordinator.sh/v1alpha1
kind: ClusterColocationProfile
metadata:
  name: headroom-jobs
spec:
  namespaceSelector:
    matchLabels:
      koordinator.sh/enable-colocation: "true"
  selector:
    matchExpressions:
      - {key: batch.kubernetes.io/job-name, operator: Exists}
      - {key: jobset.sigs.k8s.io/jobset-name, operator: DoesNotExist}
  qosClass: BE
  priorityClassName: koord-batch
  koordinatorPriority: 1000
  fallbackAfterSeconds: 600
