global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  # Every worker, each started with: foldin stream --metrics-port 9400
  - job_name: foldin
    static_configs:
      - targets: ["127.0.0.1:9400"]
