rule_files: [../../config/alert-rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'streamhmm_open_alerts{kind="outlier"}', values: 0 0 2 2 0 0}
      - {series: 'streamhmm_connected{job="streamhmm"}', values: 1 0 0 0 0 1}
      - {series: streamhmm_storage_errors_total, values: 0 0 0 3 3 3}
      - {series: streamhmm_shed_total, values: 0 0 0 9 9 9}
      - {series: streamhmm_unowned_partitions, values: 0 1 1 1 1 0}
      - {series: 'streamhmm_lost_total{partition="2", reason="backlog_full"}', values: 0 0 0 9 9 9}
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
      - eval_time: 4m
        alertname: PartitionUnowned
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker is running some of the cluster's partitions"}
      - eval_time: 4m
        alertname: MessagesLost
        exp_alerts:
          - exp_labels: {partition: "2", reason: backlog_full, severity: critical}
            exp_annotations: {summary: "Partition 2 has lost messages: backlog_full"}
