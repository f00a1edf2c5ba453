# Prometheus rules for Alertmanager. Which streams are affected is on streamhmm/alert/#.
groups:
  - name: streamhmm
    rules:
      - alert: StreamAlertOpen
        expr: streamhmm_open_alerts > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} open {{ $labels.kind }} alerts"
      - alert: WorkerDown
        expr: up{job="streamhmm"} == 0 or streamhmm_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The worker is down, or cannot reach its broker
      - alert: StoreFailing
        expr: increase(streamhmm_storage_errors_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The worker cannot write its data directory
      - alert: NotificationsFailing
        expr: increase(streamhmm_notification_failures_total[5m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Alerts are not reaching {{ $labels.destination }}"
      - alert: MessagesShed
        expr: increase(streamhmm_shed_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The worker is dropping QoS 0 messages
      - alert: PartitionUnowned
        expr: max(streamhmm_unowned_partitions) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is running some of the cluster's partitions
      - alert: MessagesLost
        expr: increase(streamhmm_lost_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} has lost messages: {{ $labels.reason }}"
