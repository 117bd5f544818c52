# An example that scrapes the daemons of ../systemd. The token needs the right to
# read every chronicle.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: tidemark
    scheme: https
    tls_config: {ca_file: /etc/prometheus/tidemark-ca.pem}
    authorization: {credentials_file: /etc/prometheus/tidemark-token}
    static_configs:
      - targets: ["visor1:7601", "visor2:7601", "visor3:7601"]
      - targets: ["keeper1:7611", "keeper2:7611", "keeper3:7611"]
      - targets: ["grapher1:7621", "grapher2:7621", "player1:7631", "player2:7631"]
      # - targets: ["store1:7641", "store2:7641", "store3:7641"]
      # - targets: ["gateway1:7651"]
