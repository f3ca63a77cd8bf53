apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: foldin-stream
spec:
  scaleTargetRef: {name: foldin-stream}
  minReplicaCount: 2
  maxReplicaCount: 16 # the shards: more workers would have nothing to fold
  triggers:
    # The slowest worker's lag in seconds, over both stages. 0 while no events arrive.
    - type: prometheus
      metricType: Value
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        query: >-
          max(rate(foldin_latency_seconds_sum{job="foldin"}[2m])
          / clamp_min(rate(foldin_latency_seconds_count{job="foldin"}[2m]), 1e-9))
        threshold: "10"
        ignoreNullValues: "false" # without metrics, keep the workers that there are
  advanced:
    horizontalPodAutoscalerConfig:
      # Slowly, because each change makes every worker open the snapshot again.
      behavior:
        scaleUp:
          stabilizationWindowSeconds: 180
          policies: [{type: Percent, value: 100, periodSeconds: 300}]
        scaleDown:
          stabilizationWindowSeconds: 1800
          policies: [{type: Pods, value: 1, periodSeconds: 600}]
