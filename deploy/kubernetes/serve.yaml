apiVersion: apps/v1
kind: Deployment
metadata:
  name: foldin-serve
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: foldin-serve}
  template:
    metadata:
      labels: {app.kubernetes.io/name: foldin-serve}
    spec:
      containers:
        - name: foldin
          args: [serve, --host, 0.0.0.0, --port, "8080"]
          env:
            - name: FOLDIN_SERVE_TOKEN
              valueFrom:
                secretKeyRef: {name: foldin-token, key: token}
          ports:
            - {name: http, containerPort: 8080}
          resources: # it holds two models during a swap
            requests: {cpu: "1", memory: 3Gi, ephemeral-storage: 2Gi}
            limits: {memory: 3Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the service sends no more requests here
---
apiVersion: v1
kind: Service
metadata:
  name: foldin-serve
spec:
  selector: {app.kubernetes.io/name: foldin-serve}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: foldin-serve
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: foldin-serve}
