# For "promtool test rules". Each case lists all the alerts that fire at a time, so
# it also shows which stay quiet. Samples are a minute apart.
rule_files: [alerts.yml]

tests:
  - name: a healthy cluster, whose keeper restarts and whose third visor hears nobody
    interval: 1m
    input_series:
      - {series: 'up{job="tidemark",instance="k1"}', values: 1+0x18 0 1}
      - {series: 'up{job="other",instance="x"}', values: 0+0x20}
      - {series: 'tidemark_catalog_up{job="tidemark",instance="v1"}', values: 1+0x20}
      - {series: 'tidemark_catalog_up{job="tidemark",instance="v2"}', values: 0+0x20}
      - {series: 'tidemark_member_up{job="tidemark",instance="v1",role="keeper",id="a",address="k1"}', values: 1+0x20}
      - {series: 'tidemark_member_up{job="tidemark",instance="v3",role="keeper",id="a",address="k1"}', values: 0+0x20}
      - {series: 'tidemark_member_up{job="tidemark",instance="v1",role="grapher",id="b"}', values: 1+0x20}
      - {series: 'tidemark_member_up{job="tidemark",instance="v1",role="grapher",id="c"}', values: 0+0x20}
      - {series: 'tidemark_member_up{job="tidemark",instance="v1",role="player",id="d"}', values: 1+0x20}
      - {series: 'tidemark_cluster_unaccepted_loss{job="tidemark"}', values: 0+0x20}
      - {series: 'tidemark_cluster_unsettled_keepers{job="tidemark"}', values: 0+0x17 2 2 2}
      - {series: 'tidemark_role_failing{job="tidemark"}', values: 0+0x18 1 1}
      - {series: 'tidemark_keeper_watermark_lag_seconds{job="tidemark"}', values: 115+0x20}
      - {series: 'tidemark_keeper_wal_bytes{job="tidemark"}', values: 79+0x20}
      - {series: 'tidemark_keeper_wal_cap_bytes{job="tidemark"}', values: 100+0x20}
      - {series: 'tidemark_keeper_refused_appends_total{job="tidemark"}', values: 9+0x18 0 30}
      - {series: 'tidemark_grapher_failed_writes_total{job="tidemark"}', values: 3+0x20}
      - {series: 'tidemark_player_replays_total{job="tidemark",state="degraded"}', values: 0+5x20}
      - {series: 'tidemark_rdma_port_events_total{job="tidemark",counter="port_rcv_data"}', values: 0+900x20}
      - {series: 'tidemark_syslog_dropped_total{job="tidemark"}', values: 7+0x20}
      - {series: 'tidemark_syslog_overflow_total{job="tidemark"}', values: 7+0x20}
      - {series: 'tidemark_syslog_waiting_events{job="tidemark",instance="busy"}', values: 50+0x20}
      - {series: 'tidemark_syslog_stored_total{job="tidemark",instance="busy"}', values: 0+900x20}
      - {series: 'tidemark_syslog_waiting_events{job="tidemark",instance="idle"}', values: 0+0x20}
      - {series: 'tidemark_syslog_stored_total{job="tidemark",instance="idle"}', values: 5+0x20}
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="tidemark"}', values: 69+0x20}
      - {series: 'etcd_server_quota_backend_bytes{job="tidemark"}', values: 100+0x20}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: []}

  - name: every visor is down
    interval: 1m
    input_series:
      - {series: 'up{job="tidemark",instance="v1"}', values: 1 0+0x9}
      - {series: 'tidemark_catalog_up{job="tidemark",instance="v1"}', values: 1 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="TidemarkCatalogDown"}', value: 1}
          - {labels: '{alertname="TidemarkDaemonDown"}', value: 1}

  - name: the visor that is left has no majority, and does not know who else runs
    interval: 1m
    input_series:
      - {series: 'up{job="tidemark",instance="v1"}', values: 1+0x9}
      - {series: 'tidemark_catalog_up{job="tidemark",instance="v1"}', values: 0+0x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="TidemarkCatalogDown"}', value: 1}]}

  - name: the grapher is silent, the player has been struck off, and the WAL fills
    interval: 1m
    input_series:
      - {series: 'tidemark_catalog_up{job="tidemark",instance="v1"}', values: 1+0x30}
      - {series: 'tidemark_member_up{job="tidemark",instance="v1",role="grapher",id="b"}', values: 0+0x30}
      - {series: 'tidemark_keeper_watermark_lag_seconds{job="tidemark",instance="k1"}', values: 0+60x30}
      - {series: 'tidemark_keeper_wal_bytes{job="tidemark",instance="k1"}', values: 0+5x20 100+0x9}
      - {series: 'tidemark_keeper_wal_cap_bytes{job="tidemark",instance="k1"}', values: 100+0x30}
      - {series: 'tidemark_keeper_refused_appends_total{job="tidemark",instance="k1"}', values: 0+0x20 10+10x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TidemarkNoGrapher"}', value: 1}
          - {labels: '{alertname="TidemarkNoPlayer"}', value: 1}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="TidemarkNoGrapher"}', value: 1}
          - {labels: '{alertname="TidemarkNoPlayer"}', value: 1}
          - {labels: '{alertname="TidemarkArchiveBehind"}', value: 1}
          - {labels: '{alertname="TidemarkWALFilling"}', value: 1}
          - {labels: '{alertname="TidemarkAppendsRefused"}', value: 1}
    alert_rule_test:
      - alertname: TidemarkWALFilling
        eval_time: 19m
        exp_alerts:
          - exp_labels: {job: tidemark, instance: k1, severity: warning}
            exp_annotations: {summary: "The WAL on k1 is 95% full. See to the graphers, or add a keeper."}

  - name: a keeper goes silent, and is forgotten with the only copy
    interval: 1m
    input_series:
      - {series: 'tidemark_member_up{job="tidemark",instance="v1",role="keeper",id="a",address="k1"}', values: 0+0x4 stale}
      - {series: 'tidemark_member_up{job="tidemark",instance="v2",role="keeper",id="a",address="k1"}', values: 0+0x4 stale}
      - {series: 'tidemark_cluster_unaccepted_loss{job="tidemark"}', values: 0+0x4 1+0x15}
      - {series: 'tidemark_cluster_unsettled_keepers{job="tidemark"}', values: 0+0x4 1+0x15}
      - {series: 'tidemark_player_replays_total{job="tidemark",state="partial"}', values: 0+0x15 1+0x4}
    alert_rule_test:
      - alertname: TidemarkKeeperSilent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: tidemark, id: a, address: k1, severity: critical}
            exp_annotations: {summary: "Keeper a at k1 is silent. Start it, or forget it if its disk is lost."}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TidemarkEventsLost"}', value: 1}
          - {labels: '{alertname="TidemarkKeepersUnsettled"}', value: 1}
          - {labels: '{alertname="TidemarkPartialReplays"}', value: 1}

  - name: the archive, the fabric and the catalog's size go wrong, and a role hangs
    interval: 1m
    input_series:
      - {series: 'tidemark_role_up{job="tidemark",role="player"}', values: 0+0x20}
      - {series: 'tidemark_role_failing{job="tidemark",role="grapher"}', values: 1+0x20}
      - {series: 'tidemark_grapher_failed_writes_total{job="tidemark"}', values: 0+2x20}
      - {series: 'tidemark_rdma_port_events_total{job="tidemark",counter="symbol_error"}', values: 0+1x20}
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="tidemark"}', values: 90+0x20}
      - {series: 'etcd_server_quota_backend_bytes{job="tidemark"}', values: 100+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TidemarkDaemonDown"}', value: 1}
          - {labels: '{alertname="TidemarkRoleFailing"}', value: 1}
          - {labels: '{alertname="TidemarkArchiveWritesFailing"}', value: 1}
          - {labels: '{alertname="TidemarkRDMAErrors"}', value: 1}
          - {labels: '{alertname="TidemarkCatalogNearQuota"}', value: 1}

  - name: a store is in maintenance, and a repair is under way
    interval: 1m
    input_series:
      - {series: 'tidemark_planner_up{job="tidemark",instance="v1"}', values: 1+0x20}
      - {series: 'tidemark_planner_up{job="tidemark",instance="v2"}', values: 0+0x20}
      - {series: 'tidemark_planner_store_up{job="tidemark",id="a"}', values: 0+0x20}
      - {series: 'tidemark_planner_store_maintenance{job="tidemark",id="a"}', values: 1+0x20}
      - {series: 'tidemark_planner_store_used_bytes{job="tidemark",id="a"}', values: 89+0x20}
      - {series: 'tidemark_planner_store_size_bytes{job="tidemark",id="a"}', values: 100+0x20}
      - {series: 'tidemark_repair_objects_at_risk{job="tidemark",state="missing"}', values: 0+0x20}
      - {series: 'tidemark_repair_objects_at_risk{job="tidemark",state="endangered"}', values: 0+0x10 5+0x9}
      - {series: 'tidemark_repair_objects_at_risk{job="tidemark",state="undergoal"}', values: 5+0x20}
      - {series: 'tidemark_store_damaged_pieces_total{job="tidemark"}', values: 2+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []

  - name: stores are lost, full and damaged
    interval: 1m
    input_series:
      - {series: 'tidemark_planner_store_up{job="tidemark",id="a"}', values: 0+0x400}
      - {series: 'tidemark_planner_store_maintenance{job="tidemark",id="a"}', values: 0+0x400}
      - {series: 'tidemark_planner_store_used_bytes{job="tidemark",id="a"}', values: 95+0x400}
      - {series: 'tidemark_planner_store_size_bytes{job="tidemark",id="a"}', values: 100+0x400}
      - {series: 'tidemark_repair_objects_at_risk{job="tidemark",state="missing"}', values: 1+0x400}
      - {series: 'tidemark_repair_objects_at_risk{job="tidemark",state="endangered"}', values: 5+0x400}
      - {series: 'tidemark_repair_objects_at_risk{job="tidemark",state="undergoal"}', values: 5+0x400}
      - {series: 'tidemark_store_damaged_pieces_total{job="tidemark"}', values: 0+1x400}
    promql_expr_test:
      - expr: *firing
        eval_time: 400m
        exp_samples:
          - {labels: '{alertname="TidemarkObjectsMissing"}', value: 1}
          - {labels: '{alertname="TidemarkObjectsEndangered"}', value: 1}
          - {labels: '{alertname="TidemarkObjectsUndergoal"}', value: 1}
          - {labels: '{alertname="TidemarkStoreDown"}', value: 1}
          - {labels: '{alertname="TidemarkStoreFilling"}', value: 1}
          - {labels: '{alertname="TidemarkPiecesDamaged"}', value: 1}

  - name: a file is damaged and a disk hangs
    interval: 1m
    input_series:
      - {series: 'tidemark_cluster_problems{job="tidemark",instance="v1",kind="file"}', values: 1+0x20}
      - {series: 'tidemark_cluster_problems{job="tidemark",instance="v1",kind="disk"}', values: 1+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="TidemarkArchiveFileDamaged"}', value: 1}
          - {labels: '{alertname="TidemarkDiskOutOfUse"}', value: 1}
          - {labels: '{alertname="TidemarkDataAtRisk"}', value: 1}

  - name: one visor is cut off from the members
    interval: 1m
    input_series:
      - {series: 'tidemark_cluster_problems{job="tidemark",instance="v1",kind="member"}', values: 4+0x20}
      - {series: 'tidemark_cluster_problems{job="tidemark",instance="v2",kind="member"}', values: 0+0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples: []

  - name: no visor runs the planner
    interval: 1m
    input_series:
      - {series: 'tidemark_planner_up{job="tidemark",instance="v1"}', values: 0+0x9}
      - {series: 'tidemark_planner_up{job="tidemark",instance="v2"}', values: 0+0x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="TidemarkNoPlanner"}', value: 1}

  - name: one syslog input stalls and fills its queue, and another has too many senders
    interval: 1m
    input_series:
      - {series: 'tidemark_syslog_waiting_events{job="tidemark",instance="g1"}', values: 9000+0x9}
      - {series: 'tidemark_syslog_stored_total{job="tidemark",instance="g1"}', values: 5+0x9}
      - {series: 'tidemark_syslog_dropped_total{job="tidemark",instance="g1"}', values: 0+100x9}
      - {series: 'tidemark_syslog_kernel_dropped_total{job="tidemark",instance="g2"}', values: 0+0x4 3+0x4}
      - {series: 'tidemark_syslog_overflow_total{job="tidemark",instance="g2"}', values: 0+1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="TidemarkSyslogDropping"}', value: 2}
          - {labels: '{alertname="TidemarkSyslogOverflow"}', value: 1}
          - {labels: '{alertname="TidemarkSyslogStalled"}', value: 1}

  - name: one shipper starts with a loss and then cannot send, and another is well
    interval: 1m
    input_series:
      - {series: 'tidemark_ship_losses_total{job="ship",instance="n1"}', values: 1+0x15}
      - {series: 'tidemark_ship_failing_logs{job="ship",instance="n1"}', values: 2+0x15}
      - {series: 'tidemark_ship_losses_total{job="ship",instance="n2"}', values: 0+0x15}
      - {series: 'tidemark_ship_failing_logs{job="ship",instance="n2"}', values: 0+0x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="TidemarkShipperFailing"}', value: 1}
          - {labels: '{alertname="TidemarkShipperLostLines"}', value: 1}
