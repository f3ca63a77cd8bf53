# promtool test rules: each alert just before it fires, and when it does.
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: 'foldin_verdict{job="foldin", instance="a", level="drift"}'
        values: 0x4 1x30
    alert_rule_test:
      - {alertname: FoldinDrift, eval_time: 19m}
      - alertname: FoldinDrift
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: foldin, severity: warning, level: drift}
            exp_annotations:
              summary: "New ratings have not fitted the model for 15 minutes."
              runbook: docs/alerts.md#foldindrift

  - interval: 1m
    input_series:
      - series: 'up{job="foldin", instance="a"}'
        values: 1x20
      - series: 'foldin_verdict{job="foldin", instance="a", level="healthy"}'
        values: 1x4 stale
    alert_rule_test:
      - {alertname: FoldinSilent, eval_time: 9m}
      - alertname: FoldinSilent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: foldin, severity: critical}
            exp_annotations:
              summary: "No worker is reporting a verdict."
              runbook: docs/alerts.md#foldinsilent

  - interval: 1m
    input_series:
      - series: 'foldin_read_through_timestamp_seconds{job="foldin", instance="a"}'
        values: 0+60x5 300x30
    alert_rule_test:
      - {alertname: FoldinLag, eval_time: 16m}
      - alertname: FoldinLag
        eval_time: 17m
        exp_alerts:
          - exp_labels: {job: foldin, severity: warning}
            exp_annotations:
              summary: "Ratings are waiting to be folded in."
              runbook: docs/alerts.md#foldinlag

  - interval: 1m
    input_series:
      - series: 'foldin_lag_records{job="foldin", instance="a", stage="fold"}'
        values: 1000x4 1001x30
    alert_rule_test:
      - {alertname: FoldinLag, eval_time: 14m}
      - alertname: FoldinLag
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: foldin, severity: warning, stage: fold}
            exp_annotations:
              summary: "Ratings are waiting to be folded in."
              runbook: docs/alerts.md#foldinlag

  - interval: 1m
    input_series:
      - series: 'foldin_read_through_timestamp_seconds{job="foldin", instance="a"}'
        values: 0+60x5 stale
      - series: 'foldin_input_retention_seconds{job="foldin", instance="a"}'
        values: 3600x5 stale
    alert_rule_test:
      - {alertname: FoldinInputExpiring, eval_time: 40m}
      - alertname: FoldinInputExpiring
        eval_time: 41m
        exp_alerts:
          - exp_labels: {job: foldin, severity: critical}
            exp_annotations:
              summary: "Unread ratings are half way to their topic's retention."
              runbook: docs/alerts.md#foldininputexpiring

  - interval: 1m
    input_series:
      - series: 'foldin_dead_letters_total{job="foldin", instance="a", reason="not_json"}'
        values: 0x4 1x9
    alert_rule_test:
      - {alertname: FoldinDeadLetters, eval_time: 4m}
      - alertname: FoldinDeadLetters
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: foldin, severity: warning, reason: not_json}
            exp_annotations:
              summary: "Events are being refused as not_json."
              runbook: docs/alerts.md#foldindeadletters

  - interval: 1m
    input_series:
      - series: 'foldin_unpublished_shards{job="foldin", instance="a"}'
        values: 0x4 2x40
    alert_rule_test:
      - {alertname: FoldinSwapStuck, eval_time: 34m}
      - alertname: FoldinSwapStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: foldin, severity: warning}
            exp_annotations:
              summary: "The newest model has not been fully published for 30 minutes."
              runbook: docs/alerts.md#foldinswapstuck

  - interval: 1m
    input_series:
      - series: 'foldin_model{job="foldin", instance="a"}'
        values: 7x50
      - series: 'foldin_newest_model{job="foldin", instance="a"}'
        values: 7x4 8x40
    alert_rule_test:
      - {alertname: FoldinSwapStuck, eval_time: 34m}
      - alertname: FoldinSwapStuck
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: foldin, severity: warning}
            exp_annotations:
              summary: "The newest model has not been fully published for 30 minutes."
              runbook: docs/alerts.md#foldinswapstuck

  - interval: 1m
    input_series:
      - series: 'foldin_gate_rejections{job="foldin", instance="a"}'
        values: 0 1 2 3
    alert_rule_test:
      - {alertname: FoldinGateRejecting, eval_time: 2m}
      - alertname: FoldinGateRejecting
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: foldin, severity: warning}
            exp_annotations:
              summary: "The gate has rejected three candidates in a row."
              runbook: docs/alerts.md#foldingaterejecting
