rule_files: [../../config/alert-rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'streamhmm_open_alerts{kind="outlier"}', values: 0 0 2 2 0 0}
      - {series: 'streamhmm_connected{job="streamhmm"}', values: 1 0 0 0 0 1}
      - {series: streamhmm_storage_errors_total, values: 0 0 0 3 3 3}
      - {series: streamhmm_shed_total, values: 0 0 0 9 9 9}
    alert_rule_test:
      - {eval_time: 1m, alertname: StreamAlertOpen}
      - eval_time: 2m
        alertname: StreamAlertOpen
        exp_alerts:
          - exp_labels: {kind: outlier, severity: warning}
            exp_annotations: {summary: 2 open outlier alerts}
      - {eval_time: 4m, alertname: StreamAlertOpen}
      - {eval_time: 2m, alertname: WorkerDown}
      - eval_time: 3m
        alertname: WorkerDown
        exp_alerts:
          - exp_labels: {job: streamhmm, severity: critical}
            exp_annotations: {summary: "The worker is down, or cannot reach its broker"}
      - eval_time: 4m
        alertname: StoreFailing
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The worker cannot write its data directory}
      - eval_time: 4m
        alertname: MessagesShed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: The worker is dropping QoS 0 messages}
