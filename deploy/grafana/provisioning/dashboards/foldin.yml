apiVersion: 1
providers:
  - name: foldin
    type: file
    options:
      path: /etc/grafana/dashboards # put foldin.json here
