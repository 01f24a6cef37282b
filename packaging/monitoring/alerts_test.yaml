# For `promtool test rules`. Each alert fires for what is sick, and for nothing beside it.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="koord-runtime-proxy", instance="sick"}', values: 0x30}
      - {series: 'up{job="koord-runtime-proxy", instance="restarted"}', values: 1x28 0 0}
    alert_rule_test:
      - alertname: HeadroomProxyDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: koord-runtime-proxy, instance: sick}
            exp_annotations: {summary: "The CRI proxy on sick is down, so the kubelet may be unable to start or stop pods."}
  - interval: 1m
    input_series:
      - {series: 'koord_runtime_proxy_requests_total{instance="sick", code="Unavailable"}', values: 0+60x30}
      - {series: 'koord_runtime_proxy_requests_total{instance="sick", code="OK"}', values: 9x30}
      - {series: 'koord_runtime_proxy_requests_total{instance="well", code="Unavailable"}', values: 0+1x30}
      - {series: 'koord_runtime_proxy_requests_total{instance="well", code="OK"}', values: 0+60x30}
    alert_rule_test:
      - alertname: HeadroomRuntimeUnavailable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations: {summary: "The proxy on sick cannot reach the container runtime."}
  - interval: 1m
    input_series:
      - {series: 'koord_runtime_proxy_hook_calls_total{instance="a", hook="sick.json", result="timeout"}', values: 0+1x30}
      - {series: 'koord_runtime_proxy_hook_calls_total{instance="a", hook="sick.json", result="skipped"}', values: 0+99x30}
      - {series: 'koord_runtime_proxy_hook_calls_total{instance="a", hook="well.json", result="error"}', values: 0+1x30}
      - {series: 'koord_runtime_proxy_hook_calls_total{instance="a", hook="well.json", result="ok"}', values: 0+99x30}
    alert_rule_test:
      - alertname: HeadroomHookFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, hook: sick.json}
            exp_annotations: {summary: "The hook sick.json on a fails more than a tenth of its calls."}
  - interval: 1m
    input_series:
      - {series: 'koord_runtime_proxy_broken_registrations{instance="sick"}', values: 1x30}
      - {series: 'koord_runtime_proxy_broken_registrations{instance="well"}', values: 0x30}
    alert_rule_test:
      - alertname: HeadroomHookRegistrationBroken
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations: {summary: "The proxy on sick cannot use a hook's registration file."}
  - interval: 1m
    input_series:
      - {series: 'up{job="koordlet", instance="sick"}', values: 0x30}
      - {series: 'up{job="koordlet", instance="restarted"}', values: 1x27 0 0 0}
    alert_rule_test:
      - alertname: HeadroomKoordletDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: koordlet, instance: sick}
            exp_annotations: {summary: "The koordlet on sick is down, so batch work there no longer yields to services."}
  - interval: 1m
    input_series:
      - {series: 'koordlet_node_metric_reports_total{instance="sick", result="failed"}', values: 0+1x30}
      - {series: 'koordlet_node_metric_reports_total{instance="sick", result="sent"}', values: 9x30}
      - {series: 'koordlet_node_metric_reports_total{instance="flaky", result="failed"}', values: 0+1x30}
      - {series: 'koordlet_node_metric_reports_total{instance="flaky", result="sent"}', values: 0+1x30}
    alert_rule_test:
      - alertname: HeadroomReportsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, result: failed}
            exp_annotations: {summary: "The koordlet on sick cannot report, so the node will stop lending."}
  - interval: 1m
    input_series:
      - {series: 'koordlet_kernel_writes_total{instance="sick", feature="CPUBurst", outcome="failed"}', values: 0+6x30}
      - {series: 'koordlet_kernel_writes_total{instance="once", feature="CPUBurst", outcome="failed"}', values: 0x27 1 1 1}
      - {series: 'koordlet_kernel_writes_total{instance="well", feature="CPUBurst", outcome="written"}', values: 0+6x30}
    alert_rule_test:
      - alertname: HeadroomKernelWritesFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, feature: CPUBurst}
            exp_annotations: {summary: "The kernel on sick keeps refusing a value of CPUBurst."}
  - interval: 1m
    input_series:
      - {series: 'koordlet_audit_dropped_records_total{job="koordlet", instance="sick"}', values: 0+5x30}
      - {series: 'koord_runtime_proxy_state_write_errors_total{job="koord-runtime-proxy", instance="sick"}', values: 0+1x30}
      - {series: 'koord_runtime_proxy_state_write_errors_total{job="koord-runtime-proxy", instance="mended"}', values: 0 7x29}
    alert_rule_test:
      - alertname: HeadroomStateNotSaved
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: koordlet, instance: sick}
            exp_annotations: {summary: "koordlet on sick cannot write to its state directory."}
          - exp_labels: {severity: warning, job: koord-runtime-proxy, instance: sick}
            exp_annotations: {summary: "koord-runtime-proxy on sick cannot write to its state directory."}
  - interval: 1m
    input_series:
      - {series: 'koordlet_service_pressure_ratio{instance="sick"}', values: 2x30}
      - {series: 'koordlet_service_pressure_ratio{instance="on-target"}', values: 1x30}
      - {series: 'koordlet_service_pressure_ratio{instance="spike"}', values: 0x28 9 9}
    alert_rule_test:
      - alertname: HeadroomServicesUnderPressure
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations: {summary: "A service on sick keeps waiting for CPU longer than its target allows."}
  - interval: 1m
    input_series:
      - {series: 'koordlet_be_suppress_cpu_cores{instance="sick", limit="unmeasured"}', values: 0x30}
      - {series: 'koordlet_be_suppress_cpu_cores{instance="well", limit="pressure"}', values: 0x30}
    alert_rule_test:
      - alertname: HeadroomNodeUnmeasured
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, limit: unmeasured}
            exp_annotations: {summary: "The koordlet on sick has no measurements, and holds batch work to its minimum."}
  - interval: 1m
    input_series:
      - {series: 'koordlet_evictions_total{instance="sick", policy="BEMemoryEvict", outcome="refused"}', values: 0+2x30}
      - {series: 'koordlet_evictions_total{instance="sick", policy="BEMemoryEvict", outcome="evicted"}', values: 0x30}
      - {series: 'koordlet_evictions_total{instance="coping", policy="BEMemoryEvict", outcome="refused"}', values: 0+2x30}
      - {series: 'koordlet_evictions_total{instance="coping", policy="BEMemoryEvict", outcome="evicted"}', values: 0+1x30}
    alert_rule_test:
      - alertname: HeadroomEvictionsBlocked
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick, policy: BEMemoryEvict}
            exp_annotations: {summary: "sick needs to evict by BEMemoryEvict and cannot."}
  - interval: 1m
    input_series:
      - {series: 'koordlet_evictions_total{instance="sick", outcome="evicted"}', values: 0+1x30}
      - {series: 'koordlet_evictions_total{instance="well", outcome="evicted"}', values: 0 3x29}
      - {series: 'koordlet_evictions_total{instance="well", outcome="dry_run"}', values: 0+1x30}
    alert_rule_test:
      - alertname: HeadroomEvictionsFrequent
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations: {summary: "sick has evicted more than ten times in an hour; it lends too much."}
  - interval: 1m
    input_series:
      - {series: 'up{job="koord-manager", instance="a"}', values: 0x30}
      - {series: 'up{job="koord-manager", instance="b"}', values: 1x20 0x9}
    alert_rule_test:
      - {alertname: HeadroomManagerDown, eval_time: 20m, exp_alerts: []}
      - alertname: HeadroomManagerDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No koord-manager is up, so pods that a profile selects cannot be created."}
  - interval: 1m
    input_series:
      - {series: 'up{job="koord-scheduler", instance="a"}', values: 0x30}
      - {series: 'up{job="koord-descheduler", instance="a"}', values: 0x30}
      - {series: 'up{job="koord-descheduler", instance="b"}', values: 1x30}
    alert_rule_test:
      - alertname: HeadroomComponentDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: koord-scheduler}
            exp_annotations: {summary: "No koord-scheduler is up."}
  - interval: 1m
    input_series:
      - {series: 'headroom_manager_nodes{state="Degraded"}', values: 2x9 0 0 2x18}
      - {series: 'headroom_manager_nodes{state="Lending"}', values: 50x30}
    alert_rule_test:
      - {alertname: HeadroomNodesDegraded, eval_time: 20m, exp_alerts: []}
      - alertname: HeadroomNodesDegraded
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Nodes that lend nothing, because what they can spare is unknown: 2."}
  - interval: 1m
    input_series:
      - {series: 'headroom_manager_config_valid{instance="leader"}', values: 1x20 0x9}
      - {series: 'headroom_manager_config_valid{instance="standby"}', values: 1x30}
    alert_rule_test:
      - {alertname: HeadroomConfigInvalid, eval_time: 20m, exp_alerts: []}
      - alertname: HeadroomConfigInvalid
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "slo-controller-config has an error, and the last good value is in force."}
  - interval: 1m
    input_series:
      - {series: 'headroom_descheduler_config_valid{instance="misled"}', values: 0x30}
      - {series: 'headroom_descheduler_leader{instance="stuck"}', values: 1x30}
      - {series: 'headroom_descheduler_last_pass_timestamp_seconds{instance="stuck"}', values: 60x30}
      - {series: 'headroom_descheduler_leader{instance="well"}', values: 1x30}
      - {series: 'headroom_descheduler_last_pass_timestamp_seconds{instance="well"}', values: 0+60x30}
      - {series: 'headroom_descheduler_leader{instance="standby"}', values: 0x30}
      - {series: 'headroom_descheduler_last_pass_timestamp_seconds{instance="standby"}', values: 0x30}
    alert_rule_test:
      - alertname: HeadroomDeschedulerStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: misled}
            exp_annotations: {summary: "The descheduler misled has a bad configuration, or has stopped working."}
          - exp_labels: {severity: warning, instance: stuck}
            exp_annotations: {summary: "The descheduler stuck has a bad configuration, or has stopped working."}
  - interval: 1m
    input_series:
      - {series: 'headroom_yarn_nodes{reason="InSync"}', values: 40x30}
      - {series: 'headroom_yarn_nodes{reason="NotLending"}', values: 5x30}
      - {series: 'headroom_yarn_nodes{reason="ResourceManagerFailing"}', values: _x15 3x15}
    alert_rule_test:
      - {alertname: HeadroomYARNOutOfSync, eval_time: 20m, exp_alerts: []}
      - alertname: HeadroomYARNOutOfSync
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, reason: ResourceManagerFailing}
            exp_annotations: {summary: "Nodes whose share with YARN is not kept up, because of ResourceManagerFailing: 3."}
  - interval: 1m
    input_series:
      - {series: 'headroom_yarn_invalid_configs{instance="leader"}', values: 0x20 1x9}
      - {series: 'headroom_yarn_invalid_configs{instance="standby"}', values: 0x30}
    alert_rule_test:
      - {alertname: HeadroomYARNConfigInvalid, eval_time: 20m, exp_alerts: []}
      - alertname: HeadroomYARNConfigInvalid
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The YARN operator cannot read a cluster's configuration, and the last good one is in force."}
  - interval: 1m
    input_series:
      - {series: 'headroom_yarn_copilot_up{instance="blind", source="NodeManager"}', values: 0x30}
      - {series: 'headroom_yarn_copilot_up{instance="blind", source="cgroups"}', values: 1x30}
      - {series: 'headroom_yarn_copilot_up{instance="restarted", source="NodeManager"}', values: 1x25 0x4}
      - {series: 'up{job="koord-yarn-copilot", instance="gone"}', values: 0x30}
    alert_rule_test:
      - alertname: HeadroomYARNCopilotFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: blind, source: NodeManager}
            exp_annotations: {summary: "The YARN copilot blind is down, or gets errors from its NodeManager or the cgroups."}
          - exp_labels: {severity: warning, instance: gone, job: koord-yarn-copilot}
            exp_annotations: {summary: "The YARN copilot gone is down, or gets errors from its NodeManager or the cgroups."}
