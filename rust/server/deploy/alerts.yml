# Prometheus alerts for a server and its workers. Name this file under `rule_files`.
groups:
  - name: deltaplan
    rules:
      # The other alerts are silent while there are no figures. This knows a server by its metrics, so the scrape job
      # may have any name.
      - alert: DeltaplanServerDown
        expr: >-
          (up == 0 and on (job, instance) last_over_time(deltaplan_connections[7d]))
          or on () absent(deltaplan_connections)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A server doesn't answer, or Prometheus scrapes none.

      - alert: DeltaplanMatchStuck
        expr: deltaplan_match_wait_seconds > 20
        labels:
          severity: critical
        annotations:
          summary: A match waits for a worker, or for its result to be saved. Without a worker it is aborted after 2 minutes.

      - alert: DeltaplanStaleWriter
        expr: >-
          increase(deltaplan_stale_writes_total[10m]) > 0
          or ignoring (cause) increase(deltaplan_lost_workers_total{cause="silent"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A writer has outlived its lease. A worker froze or hung, or two servers run from one state file.

      - alert: DeltaplanDatabaseBehind
        expr: >-
          deltaplan_database_lag_seconds > 2
          or deltaplan_set_aside_jobs > 0
          or histogram_quantile(0.99, rate(deltaplan_save_seconds_bucket[5m])) > 0.25
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The database is down, full or slow. Matches go on, and what isn't saved would be lost with a worker.

      - alert: DeltaplanWorkersOverloaded
        expr: >-
          deltaplan_overloaded_workers > 0
          or histogram_quantile(0.99, rate(deltaplan_tick_lag_seconds_bucket[5m])) > 0.033
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Ticks run late. Add workers, and lower the capacity of each.

      # One player who waits alone is no fault, so it takes ten.
      - alert: DeltaplanQueueSlow
        expr: deltaplan_longest_queue_wait_seconds > 120 and deltaplan_queued_players >= 10
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Players wait for minutes. The workers may be full, or the players spread over too many queues.

      # A pilot who never comes back has mostly closed the game, so that doesn't count.
      - alert: DeltaplanReconnectsFail
        expr: >-
          increase(deltaplan_reconnects_total{outcome="refused"}[10m]) > 10
          > ignoring (outcome) increase(deltaplan_reconnects_total{outcome="resumed"}[10m]) / 4
        labels:
          severity: warning
        annotations:
          summary: Many who come back find their seat gone. A server may have lost its zones.

      - alert: DeltaplanMatchMemory
        expr: deltaplan_largest_match_memory_bytes > 50e6
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: One match takes over 50 MB of a worker. The operator's page shows which.

      - alert: DeltaplanMatchIdle
        expr: deltaplan_match_idle_seconds > 900
        labels:
          severity: warning
        annotations:
          summary: The state of a running match hasn't changed for 15 minutes. The operator's page can end it.
