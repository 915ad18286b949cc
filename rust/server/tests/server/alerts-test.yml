# For `promtool test rules`: each alert is silent at first, and fires once its fault has begun.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="relay", instance="a"}', values: 1x19}
      - {series: 'deltaplan_connections{job="relay", instance="a"}', values: 0x19}
      - {series: 'up{job="relay", instance="b"}', values: 1x9 0x9}
      - {series: 'deltaplan_connections{job="relay", instance="b"}', values: 0x9 stale}
      - {series: 'up{job="another program", instance="b"}', values: 0x19}
      - {series: 'deltaplan_match_wait_seconds', values: 0x9 60x9}
      - {series: 'deltaplan_stale_writes_total{instance="a"}', values: 0x9 1x9}
      - {series: 'deltaplan_lost_workers_total{instance="b", cause="silent"}', values: 0x9 1x9}
      - {series: 'deltaplan_lost_workers_total{instance="c", cause="closed"}', values: 0x9 1x9}
      - {series: 'deltaplan_database_lag_seconds{instance="a"}', values: 0x9 60x9}
      - {series: 'deltaplan_save_seconds_bucket{instance="b", le="0.05"}', values: 0+10x9 90x9}
      - {series: 'deltaplan_save_seconds_bucket{instance="b", le="1"}', values: 0+10x19}
      - {series: 'deltaplan_save_seconds_bucket{instance="b", le="+Inf"}', values: 0+10x19}
      - {series: 'deltaplan_tick_lag_seconds_bucket{le="0.02"}', values: 0+10x9 90x9}
      - {series: 'deltaplan_tick_lag_seconds_bucket{le="0.1"}', values: 0+10x19}
      - {series: 'deltaplan_tick_lag_seconds_bucket{le="+Inf"}', values: 0+10x19}
      - {series: 'deltaplan_overloaded_workers{instance="a"}', values: 0x9 1x9}
      - {series: 'deltaplan_longest_queue_wait_seconds', values: 300x19}
      - {series: 'deltaplan_queued_players', values: 1x9 10x9}
      - {series: 'deltaplan_reconnects_total{outcome="resumed"}', values: 0+20x9 180x9}
      - {series: 'deltaplan_reconnects_total{outcome="refused"}', values: 0+2x19}
      - {series: 'deltaplan_largest_match_memory_bytes', values: 1e6x9 6e7x9}
      - {series: 'deltaplan_match_idle_seconds', values: 0+60x19}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 9m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="DeltaplanServerDown"}', value: 1}
          - {labels: '{alertname="DeltaplanMatchStuck"}', value: 1}
          - {labels: '{alertname="DeltaplanStaleWriter"}', value: 2}
          - {labels: '{alertname="DeltaplanDatabaseBehind"}', value: 2}
          - {labels: '{alertname="DeltaplanWorkersOverloaded"}', value: 2}
          - {labels: '{alertname="DeltaplanQueueSlow"}', value: 1}
          - {labels: '{alertname="DeltaplanReconnectsFail"}', value: 1}
          - {labels: '{alertname="DeltaplanMatchMemory"}', value: 1}
          - {labels: '{alertname="DeltaplanMatchIdle"}', value: 1}
  # No server has ever answered.
  - interval: 1m
    input_series:
      - {series: 'up{job="relay", instance="a"}', values: 0x9}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="DeltaplanServerDown"}', value: 1}
