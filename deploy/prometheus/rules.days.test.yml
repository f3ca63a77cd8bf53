# promtool test rules: each alert just before it fires, and when it does.
rule_files: [rules.yml]
evaluation_interval: 1h
tests:
  - interval: 1h
    input_series:
      - series: 'foldin_model_created_timestamp_seconds{job="foldin", instance="a"}'
        values: 0x100
      - series: 'foldin_events_total{job="foldin", instance="a"}'
        values: 0+5x100
    alert_rule_test:
      - {alertname: FoldinModelOld, eval_time: 73h}
      - alertname: FoldinModelOld
        eval_time: 74h
        exp_alerts:
          - exp_labels: {job: foldin, severity: warning}
            exp_annotations:
              summary: "The model is over three days old, although ratings arrive."
              runbook: docs/alerts.md#foldinmodelold

  - interval: 1h
    input_series:
      - series: 'foldin_log_records{job="foldin", instance="a"}'
        values: 0+10x23 5+10x300
    alert_rule_test:
      - {alertname: FoldinLogGrowing, eval_time: 264h}
      - alertname: FoldinLogGrowing
        eval_time: 266h
        exp_alerts:
          - exp_labels: {job: foldin, severity: warning}
            exp_annotations:
              summary: "The log has grown for ten days without being trimmed."
              runbook: docs/alerts.md#foldinloggrowing
