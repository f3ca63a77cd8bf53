# What the three deployments have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 40 # a worker takes at most 25
      automountServiceAccountToken: false
      enableServiceLinks: false # or the service foldin-serve would set FOLDIN_SERVE_PORT
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: foldin
          image: foldin
          env:
            - {name: FOLDIN_CONFIG, value: /etc/foldin/foldin.toml}
            - name: NUMBA_NUM_THREADS # or one for each of the node's cores
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          envFrom:
            - secretRef: {name: foldin-credentials, optional: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/foldin, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: foldin}}
        - {name: scratch, emptyDir: {}}
