# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: every process is gone
    interval: 1m
    input_series:
      - {series: 'reaper_ready{job="reaper",instance="a"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: ReaperAbsent, eval_time: 9m, exp_alerts: []}
      - {alertname: ReaperAbsent, eval_time: 14m, exp_alerts: []}
      - alertname: ReaperAbsent
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Reaper process is being scraped.
              description: Start Reaper, and check that Prometheus reaches /metrics on its http.listen. Events wait in JetStream until they expire.

  - name: one process of two is not ready
    interval: 1m
    input_series:
      - {series: 'reaper_ready{job="reaper",instance="a"}', values: 0 0 0 1 0x10}
      - {series: 'reaper_ready{job="reaper",instance="b"}', values: 1x14}
    alert_rule_test:
      - {alertname: ReaperNotReady, eval_time: 8m, exp_alerts: []}
      - alertname: ReaperNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: reaper, instance: a}
            exp_annotations:
              summary: A Reaper process is not consuming.
              description: Ask /readyz on a and read its log. Postgres or NATS is usually the cause, and it resumes by itself.

  - name: no process can read Postgres
    interval: 1m
    input_series:
      - {series: 'reaper_status_up{job="reaper",instance="a",source="postgres"}', values: 0x40}
      - {series: 'reaper_status_up{job="reaper",instance="b",source="postgres"}', values: 1x15 0x24}
    alert_rule_test:
      - {alertname: ReaperStatusUnreadable, eval_time: 15m, exp_alerts: []}
      - alertname: ReaperStatusUnreadable
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper, source: postgres}
            exp_annotations:
              summary: The deployment's gauges are missing, so alerts on them cannot fire.
              description: Run `reaper status` to see why postgres fails or takes longer than 4 s.

  - name: intake is behind, whatever the work queue holds
    interval: 1m
    input_series:
      - {series: 'reaper_consumer_pending{job="reaper",instance="a",stream="EVENTS",consumer="reaper-keep"}', values: 900x20 5000x20}
      - {series: 'reaper_consumer_pending{job="reaper",instance="b",stream="EVENTS",consumer="reaper-keep"}', values: 900x20 5000x20}
      - {series: 'reaper_consumer_pending{job="reaper",instance="a",stream="REAPER_WORK",consumer="reaper-purge"}', values: 5000x41}
    alert_rule_test:
      - {alertname: ReaperIntakeLag, eval_time: 20m, exp_alerts: []}
      - {alertname: ReaperIntakeLag, eval_time: 30m, exp_alerts: []}
      - alertname: ReaperIntakeLag
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper, stream: EVENTS, consumer: reaper-keep}
            exp_annotations:
              summary: Events arrive faster than they are applied.
              description: "reaper-keep is behind on EVENTS. Check the load on Postgres, and add processes if it has room."

  - name: one batch is held, and the counter stops
    interval: 1m
    input_series:
      - {series: 'reaper_consumer_pending{job="reaper",instance="a",stream="EVENTS",consumer="reaper-keep"}', values: 0x45}
      - {series: 'reaper_consumer_unacked{job="reaper",instance="a",stream="EVENTS",consumer="reaper-keep"}', values: 1x45}
      - {series: 'reaper_events_total{job="reaper",instance="a"}', values: 0+1x20 20x24}
    alert_rule_test:
      - {alertname: ReaperIntakeStalled, eval_time: 20m, exp_alerts: []}
      - {alertname: ReaperIntakeStalled, eval_time: 30m, exp_alerts: []}
      - alertname: ReaperIntakeStalled
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: critical, job: reaper}
            exp_annotations:
              summary: Events wait, and none is applied.
              description: Deleted files stay readable meanwhile. Look for "failed; trying again" in the log, and mend the cause that it names.

  - name: the outbox grows
    interval: 1m
    input_series:
      - {series: 'reaper_outbox_events{job="reaper",instance="a"}', values: 0+100x40}
    alert_rule_test:
      - {alertname: ReaperOutboxStuck, eval_time: 20m, exp_alerts: []}
      - alertname: ReaperOutboxStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper}
            exp_annotations:
              summary: Events from reaper.enqueue pile up in Postgres.
              description: Look for the loop "outbox" in the log, and check that the event streams have room.

  - name: queued work is late; held work may be
    interval: 1m
    input_series:
      - {series: 'reaper_overdue_seconds{job="reaper",instance="a",reason="queued"}', values: 0+60x40}
      - {series: 'reaper_overdue_seconds{job="reaper",instance="a",reason="hold"}', values: 9000x40}
    alert_rule_test:
      - {alertname: ReaperWorkOverdue, eval_time: 25m, exp_alerts: []}
      - alertname: ReaperWorkOverdue
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper}
            exp_annotations:
              summary: Cleanups that are free to go are not getting done.
              description: Run `reaper status`. If the queue is long, add processes or raise purge.concurrency and purge.max_objects_per_second where they are set.

  - name: storage fails, with retries in between
    interval: 1m
    input_series:
      - {series: 'reaper_overdue_seconds{job="reaper",instance="a",reason="storage_error"}', values: 0+60x10 0 720+60x4 0 1080+60x4}
    alert_rule_test:
      - {alertname: ReaperStorageErrors, eval_time: 10m, exp_alerts: []}
      - alertname: ReaperStorageErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper}
            exp_annotations:
              summary: Cleanups keep failing.
              description: The log and `reaper explain` give the cause. Mend the storage or its credentials; they are retried for ever.

  - name: a query fails once, and later for good
    interval: 1m
    input_series:
      - {series: 'reaper_failed_attempts_total{job="reaper",instance="a",reason="referenced"}', values: 0 1x30 2x5 3x5 4x5 5x5 6x5}
    alert_rule_test:
      - {alertname: ReaperReferencesFailing, eval_time: 25m, exp_alerts: []}
      - alertname: ReaperReferencesFailing
        eval_time: 58m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper}
            exp_annotations:
              summary: A references query keeps failing, so its bucket's bytes stay.
              description: "`reaper explain` gives the query's error. Mend the query, or its role's rights."

  - name: two processes report one dead letter
    interval: 1m
    input_series:
      - {series: 'reaper_dead_letters{job="reaper",instance="a"}', values: 0x9 1x10}
      - {series: 'reaper_dead_letters{job="reaper",instance="b"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: ReaperDeadLetters, eval_time: 9m, exp_alerts: []}
      - alertname: ReaperDeadLetters
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper}
            exp_annotations:
              summary: Events were refused, and may block purges.
              description: Run `reaper dead list`. Retry each once its cause is mended, or publish a corrected event and discard it.

  - name: a gap opens and is closed
    interval: 1m
    input_series:
      - {series: 'reaper_history_gaps{job="reaper",instance="a"}', values: 0 0 1 1 0}
    alert_rule_test:
      - {alertname: ReaperHistoryGap, eval_time: 1m, exp_alerts: []}
      - {alertname: ReaperHistoryGap, eval_time: 4m, exp_alerts: []}
      - alertname: ReaperHistoryGap
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: reaper}
            exp_annotations:
              summary: The database may lack events, so nothing is purged.
              description: "`reaper status` gives the cause. Run `reaper replay`, then `reaper resume`, as the runbook says."

  - name: a mass deletion waits and is approved
    interval: 1m
    input_series:
      - {series: 'reaper_open_cleanups{job="reaper",instance="a",reason="needs_approval"}', values: 0 0 7 7 0x9}
      - {series: 'reaper_open_cleanups{job="reaper",instance="a",reason="grace"}', values: 50x13}
    alert_rule_test:
      - {alertname: ReaperNeedsApproval, eval_time: 1m, exp_alerts: []}
      - {alertname: ReaperNeedsApproval, eval_time: 10m, exp_alerts: []}
      - alertname: ReaperNeedsApproval
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper}
            exp_annotations:
              summary: A mass deletion awaits approval.
              description: Run `reaper approve --all --dry-run`. If it is a mistake, run `reaper pause` and `reaper undo` soon, as the hourly limit eases by itself.

  - name: an id is used again and restored soon, then one is left waiting
    interval: 1m
    input_series:
      - {series: 'reaper_open_cleanups{job="reaper",instance="a",reason="name_reused"}', values: 1x9 0 1x20 0x5}
      - {series: 'reaper_open_cleanups{job="reaper",instance="a",reason="grace"}', values: 50x37}
    alert_rule_test:
      - {alertname: ReaperNameReused, eval_time: 20m, exp_alerts: []}
      - {alertname: ReaperNameReused, eval_time: 35m, exp_alerts: []}
      - alertname: ReaperNameReused
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper}
            exp_annotations:
              summary: A deleted file's, project's or tenant's id was given to something new.
              description: "`reaper explain` says whose id it is. To keep the new file, restore the file, project or tenant that was deleted; to let it go, delete it again."

  - name: an edge cache fails briefly, then for long
    interval: 1m
    input_series:
      - {series: 'reaper_cdn_failing_requests{job="reaper",instance="a"}', values: 2x9 0 2x20}
    alert_rule_test:
      - {alertname: ReaperCDNFailing, eval_time: 20m, exp_alerts: []}
      - alertname: ReaperCDNFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper}
            exp_annotations:
              summary: An edge cache refuses purges, and may still serve deleted files.
              description: "`reaper status` gives the bucket and the error. Mend its cdn settings; the requests are retried."

  - name: a surge on the first day, the same again, and one far above it
    interval: 5m
    input_series:
      - {series: 'reaper_finished_cleanups_total{job="reaper",instance="a",kind="file",pass="main"}', values: 0x59 0+1000x3 3000x235 3000+1000x3 6000x55 6000+9000x3 33000x9}
    alert_rule_test:
      - {alertname: ReaperUnusualPurgeRate, eval_time: 320m, exp_alerts: []}
      - {alertname: ReaperUnusualPurgeRate, eval_time: 1520m, exp_alerts: []}
      - alertname: ReaperUnusualPurgeRate
        eval_time: 1820m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper}
            exp_annotations:
              summary: Over three times as many files were purged as in the week's busiest hour.
              description: If you expected no mass deletion, run `reaper pause`, find its source with `reaper audit`, and take the rest back with `reaper undo`.

  - name: purges keep bytes, and then keep no more
    interval: 1m
    input_series:
      - {series: 'reaper_kept_deletions{job="reaper",instance="a",reason="rewritten"}', values: 3x29 40x1500}
      - {series: 'reaper_kept_deletions{job="reaper",instance="a",reason="abandoned"}', values: 2x1530}
    alert_rule_test:
      - {alertname: ReaperBytesKept, eval_time: 40m, exp_alerts: []}
      - alertname: ReaperBytesKept
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: reaper, reason: rewritten}
            exp_annotations:
              summary: Deletions ended with their bytes left in storage.
              description: Run `reaper list --reason rewritten`. If a bucket was copied, `reaper purge --written-before` deletes what was kept as rewritten.
      - {alertname: ReaperBytesKept, eval_time: 25h, exp_alerts: []}
