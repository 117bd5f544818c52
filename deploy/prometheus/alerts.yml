# Alerts for a Tidemark cluster that is scraped as the job "tidemark". The
# times suit the default settings; docs/guides/monitoring.md says what to do about each.
groups:
  - name: tidemark-cluster
    rules:
      - alert: TidemarkDaemonDown
        expr: up{job="tidemark"} == 0 or tidemark_role_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      - alert: TidemarkCatalogDown
        # The second half is for when no visor is left to say so.
        expr: max by (job) (tidemark_catalog_up) == 0 or (count by (job) (up{job="tidemark"}) unless on (job) tidemark_catalog_up)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No visor can read the catalog, so acquires and replays fail. Bring back a majority of the visors.

      - alert: TidemarkCatalogNearQuota
        expr: etcd_mvcc_db_total_size_in_use_in_bytes{job="tidemark"} / etcd_server_quota_backend_bytes > 0.7
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The catalog on {{ $labels.instance }} uses {{ $value | humanizePercentage }} of its quota, and from 75% takes no new stories. Raise visor.catalog_quota_mb, or destroy stories that are not needed."

      - alert: TidemarkKeeperSilent
        # A visor that is cut off hears nobody, so any one that hears the keeper will do.
        expr: max by (job, id, address) (tidemark_member_up{role="keeper"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Keeper {{ $labels.id }} at {{ $labels.address }} is silent. Start it, or forget it if its disk is lost."

      - alert: TidemarkNoGrapher
        expr: max by (job) (tidemark_catalog_up) == 1 unless on (job) tidemark_member_up{role="grapher"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No grapher is running, so the keepers' disks are filling. Start one.

      - alert: TidemarkNoPlayer
        expr: max by (job) (tidemark_catalog_up) == 1 unless on (job) tidemark_member_up{role="player"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No player is running, so replays fail. Start one.

      - alert: TidemarkEventsLost
        expr: max by (job) (tidemark_cluster_unaccepted_loss) == 1
        labels: {severity: critical}
        annotations:
          summary: Forgotten keepers may have had the only copies of events. Bring one back, or accept the loss.

      - alert: TidemarkKeepersUnsettled
        expr: max by (job) (tidemark_cluster_unsettled_keepers) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: What a forgotten keeper shared with others is not yet archived, and is a copy short. Run tidemark status.

      - alert: TidemarkArchiveFileDamaged
        expr: max by (job) (tidemark_cluster_problems{kind="file"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Archive files are damaged or missing, so replays are partial. Run tidemark status, which names them and the next step.

      - alert: TidemarkDataAtRisk
        # A visor that is cut off finds fault with everybody, so all that are scraped must agree.
        expr: min by (job) (sum by (job, instance) (tidemark_cluster_problems)) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cluster has {{ $value }} problems. Run tidemark status, which names each and the next step."

  - name: tidemark-roles
    rules:
      - alert: TidemarkRoleFailing
        expr: tidemark_role_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} on {{ $labels.instance }} has a problem. Run tidemark status."

      - alert: TidemarkArchiveBehind
        # A healthy keeper's oldest unconfirmed chunk is under two minutes old, and
        # one that was lost on the way is sent again after five.
        expr: tidemark_keeper_watermark_lag_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has waited {{ $value | humanizeDuration }} for the archive. Run tidemark status."

      - alert: TidemarkWALFilling
        expr: tidemark_keeper_wal_bytes / (tidemark_keeper_wal_cap_bytes > 0) > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The WAL on {{ $labels.instance }} is {{ $value | humanizePercentage }} full. See to the graphers, or add a keeper."

      - alert: TidemarkAppendsRefused
        expr: rate(tidemark_keeper_refused_appends_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing appends. Run tidemark status."

      - alert: TidemarkArchiveWritesFailing
        expr: rate(tidemark_grapher_failed_writes_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write the archive. Check its mount, space and permissions."

      - alert: TidemarkPartialReplays
        expr: increase(tidemark_player_replays_total{state="partial"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has served partial replays. Look for missing keepers, and check its mount."

      - alert: TidemarkRDMAErrors
        expr: >-
          rate(tidemark_rdma_port_events_total{counter=~"link_downed|port_rcv_errors|symbol_error|local_ack_timeout_err|retry_exceeded_err"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.counter }} keeps rising on {{ $labels.device }} of {{ $labels.instance }}. Check the fabric."

  - name: tidemark-syslog
    rules:
      - alert: TidemarkSyslogDropping
        expr: increase(tidemark_syslog_dropped_total[10m]) > 0 or increase(tidemark_syslog_kernel_dropped_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost syslog datagrams. Run tidemark status, raise net.core.rmem_max, or move senders to TCP."

      # A shipper finds most losses as it starts, before its first scrape, so a new series counts too.
      - alert: TidemarkShipperLostLines
        expr: increase(tidemark_ship_losses_total[1h]) > 0 or (tidemark_ship_losses_total > 0 unless tidemark_ship_losses_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: "Lines may have been gone before {{ $labels.instance }} had sent them. Its log names the file."

      - alert: TidemarkShipperFailing
        expr: tidemark_ship_failing_logs > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot send some of its logs. Its log says why."

      - alert: TidemarkSyslogOverflow
        expr: increase(tidemark_syslog_overflow_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} puts syslog messages in the story _overflow. Its log says why."

      - alert: TidemarkSyslogStalled
        expr: tidemark_syslog_waiting_events > 0 and rate(tidemark_syslog_stored_total[2m]) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store syslog messages, and senders must wait. Read its log."

  - name: tidemark-stores
    rules:
      - alert: TidemarkNoPlanner
        expr: max by (job) (tidemark_planner_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No visor runs the planner, so nothing is archived or repaired. Read the visors' logs."

      - alert: TidemarkObjectsMissing
        expr: max by (job) (tidemark_repair_objects_at_risk{state="missing"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} objects cannot be read. Bring back the stores that are down."

      - alert: TidemarkObjectsEndangered
        expr: max by (job) (tidemark_repair_objects_at_risk{state="endangered"}) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} objects can lose no more stores. Run tidemark status."

      - alert: TidemarkObjectsUndergoal
        expr: max by (job) (tidemark_repair_objects_at_risk{state="undergoal"}) > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects are still below their class. Run tidemark class ls."

      - alert: TidemarkStoreDown
        expr: max by (job, id, address) (tidemark_planner_store_up == 0 and tidemark_planner_store_maintenance == 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Store {{ $labels.id }} at {{ $labels.address }} is down. Start it, or forget it."

      - alert: TidemarkDiskOutOfUse
        expr: max by (job) (tidemark_cluster_problems{kind="disk"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A store's disk hangs, fails, or is not the one that it should be. Run tidemark status, which names it and the next step.

      - alert: TidemarkStoreFilling
        expr: max by (job, id, address) (tidemark_planner_store_used_bytes / (tidemark_planner_store_size_bytes > 0)) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Store {{ $labels.id }} is {{ $value | humanizePercentage }} full. Add a disk or a store."

      - alert: TidemarkPiecesDamaged
        expr: increase(tidemark_store_damaged_pieces_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has found damaged pieces. Check its disks."
