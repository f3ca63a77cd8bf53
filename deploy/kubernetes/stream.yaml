apiVersion: apps/v1
kind: Deployment
metadata:
  name: foldin-stream
spec: # scaling.yaml sets the replicas
  selector:
    matchLabels: {app.kubernetes.io/name: foldin-stream}
  template:
    metadata:
      labels: {app.kubernetes.io/name: foldin-stream}
    spec:
      containers:
        - name: foldin
          args: [stream, --metrics-port, "9400"]
          ports:
            - {name: metrics, containerPort: 9400}
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 2Gi}
            limits: {memory: 2Gi}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 10
---
# For Prometheus to find every worker.
apiVersion: v1
kind: Service
metadata:
  name: foldin-stream
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: foldin-stream}
  ports:
    - {name: metrics, port: 9400, targetPort: metrics}
