global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: foldin
    dns_sd_configs: # the name has an address for each worker
      - {names: [stream], type: A, port: 9400}

  # The alerts take any job with "foldin" in its name for workers.
  - job_name: serve
    authorization:
      credentials_file: /run/secrets/token
    dns_sd_configs:
      - {names: [serve], type: A, port: 8080}
