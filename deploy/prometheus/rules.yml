# One job is one deployment. docs/alerts.md says what to do about each alert.
groups:
  - name: foldin
    rules:
      - record: job:foldin_verdict:max
        expr: max by (job, level) (foldin_verdict)
      - record: job:foldin_events:rate1m
        expr: sum by (job) (rate(foldin_events_total[1m]))
      - record: job:foldin_lag_records:sum
        expr: sum by (job, stage) (foldin_lag_records)
      - record: job:foldin_latency_seconds:p50
        expr: histogram_quantile(0.5, sum by (job, le) (rate(foldin_latency_seconds_bucket[5m])))
      - record: job:foldin_latency_seconds:p99
        expr: histogram_quantile(0.99, sum by (job, le) (rate(foldin_latency_seconds_bucket[5m])))
      # With every worker down, it goes on growing from the last figure.
      - record: job:foldin_input_delay_seconds:max
        expr: >-
          time() - (min by (job) (foldin_read_through_timestamp_seconds)
          or max by (job) (max_over_time(foldin_read_through_timestamp_seconds[30d])))
      - record: job:foldin_model_age_seconds:max
        expr: time() - max by (job) (foldin_model_created_timestamp_seconds)
      - record: job:foldin_log_records:max
        expr: max by (job) (foldin_log_records)

      - alert: FoldinDrift
        expr: job:foldin_verdict:max{level="drift"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "New ratings have not fitted the model for 15 minutes."
          runbook: docs/alerts.md#foldindrift

      - alert: FoldinSilent
        expr: count by (job) (up{job=~".*foldin.*"}) unless on (job) foldin_verdict
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker is reporting a verdict."
          runbook: docs/alerts.md#foldinsilent

      - alert: FoldinLag
        expr: >-
          job:foldin_input_delay_seconds:max > 60
          or job:foldin_lag_records:sum{stage="fold"} > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Ratings are waiting to be folded in."
          runbook: docs/alerts.md#foldinlag

      - alert: FoldinInputExpiring
        expr: >-
          job:foldin_input_delay_seconds:max
          > max by (job) (last_over_time(foldin_input_retention_seconds[30d])) / 2
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Unread ratings are half way to their topic's retention."
          runbook: docs/alerts.md#foldininputexpiring

      - alert: FoldinDeadLetters
        expr: sum by (job, reason) (increase(foldin_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Events are being refused as {{ $labels.reason }}."
          runbook: docs/alerts.md#foldindeadletters

      - alert: FoldinSwapStuck
        expr: >-
          sum by (job) (foldin_unpublished_shards) > 0
          or min by (job) (foldin_model > 0) < max by (job) (foldin_newest_model)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The newest model has not been fully published for 30 minutes."
          runbook: docs/alerts.md#foldinswapstuck

      - alert: FoldinModelOld
        expr: >-
          job:foldin_model_age_seconds:max > 3 * 86400
          and on (job) sum by (job) (increase(foldin_events_total[1d])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The model is over three days old, although ratings arrive."
          runbook: docs/alerts.md#foldinmodelold

      - alert: FoldinGateRejecting
        expr: max by (job) (foldin_gate_rejections) >= 3
        labels: {severity: warning}
        annotations:
          summary: "The gate has rejected three candidates in a row."
          runbook: docs/alerts.md#foldingaterejecting

      - alert: FoldinLogGrowing
        expr: >-
          job:foldin_log_records:max > job:foldin_log_records:max offset 10d
          and resets(job:foldin_log_records:max[10d]) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The log has grown for ten days without being trimmed."
          runbook: docs/alerts.md#foldinloggrowing
