# For a Prometheus in the cluster, whose service account is bound to the ClusterRole headroom-prometheus.
# The dashboard and the alerts go by these job names, and by a node's name in "instance".
scrape_configs:
  # Needs --secure-addr=:9326.
  - job_name: koordlet
    scheme: https
    authorization:
      credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token
    tls_config:
      # With --tls-cert-file on the nodes, give ca_file in place of this.
      insecure_skip_verify: true
    kubernetes_sd_configs:
      - role: node
    relabel_configs:
      - {source_labels: [__address__], regex: '(.+):\d+', replacement: '${1}:9326', target_label: __address__}

  # Needs --metrics-address=:9317. Remove this job if your nodes have NRI and no proxy.
  - job_name: koord-runtime-proxy
    kubernetes_sd_configs:
      - role: node
    relabel_configs:
      - {source_labels: [__address__], regex: '(.+):\d+', replacement: '${1}:9317', target_label: __address__}

  # Each program's job gets its name. One that systemd runs needs --addr and a static job of that name.
  - job_name: headroom-control-plane
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - {role: pod, label: app.kubernetes.io/part-of=headroom}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name, __meta_kubernetes_pod_phase], regex: 'metrics;Running', action: keep}
      - {source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name], target_label: job}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}

  # The use of each YARN task.
  - job_name: yarn-tasks
    scheme: https
    authorization: {credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token}
    tls_config: {insecure_skip_verify: true}
    kubernetes_sd_configs:
      - role: pod
        # Whoever is listed here is sent the token.
        namespaces: {names: [koordinator-system]}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name, __meta_kubernetes_pod_phase], regex: 'task-metrics;Running', action: keep}
      - {source_labels: [__meta_kubernetes_pod_node_name], target_label: instance}
