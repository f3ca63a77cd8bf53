# Spark runs inside this pod. It listens on no port, so there is nothing to probe.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: foldin-retrain
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: foldin-retrain}
  template:
    metadata:
      labels: {app.kubernetes.io/name: foldin-retrain}
    spec:
      containers:
        - name: foldin
          args: [retrain, --watch, --engine, spark]
          resources: # Java takes its number of cores from the limit
            requests: {cpu: "2", memory: 8Gi, ephemeral-storage: 8Gi}
            limits: {cpu: "2", memory: 8Gi}
