# Alerts for Reaper; docs/monitoring.md explains the metrics. One job is one
# deployment. Its processes all report the same gauges, hence max by (job).
groups:
  - name: reaper
    rules:
      - alert: ReaperAbsent
        expr: absent(reaper_ready)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Reaper process is being scraped.
          description: Start Reaper, and check that Prometheus reaches /metrics on its http.listen. Events wait in JetStream until they expire.

      - alert: ReaperNotReady
        expr: reaper_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A Reaper process is not consuming.
          description: Ask /readyz on {{ $labels.instance }} and read its log. Postgres or NATS is usually the cause, and it resumes by itself.

      - alert: ReaperStatusUnreadable
        expr: max by (job, source) (reaper_status_up) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The deployment's gauges are missing, so alerts on them cannot fire.
          description: Run `reaper status` to see why {{ $labels.source }} fails or takes longer than 4 s.

      - alert: ReaperIntakeLag
        expr: max by (job, stream, consumer) (reaper_consumer_pending{consumer!="reaper-purge"}) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Events arrive faster than they are applied.
          description: "{{ $labels.consumer }} is behind on {{ $labels.stream }}. Check the load on Postgres, and add processes if it has room."

      - alert: ReaperIntakeStalled
        expr: |
          max by (job) (reaper_consumer_pending{consumer!="reaper-purge"} + reaper_consumer_unacked) > 0
          and sum by (job) (rate(reaper_events_total[5m])) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Events wait, and none is applied.
          description: Deleted files stay readable meanwhile. Look for "failed; trying again" in the log, and mend the cause that it names.

      - alert: ReaperOutboxStuck
        expr: max by (job) (reaper_outbox_events) > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Events from reaper.enqueue pile up in Postgres.
          description: Look for the loop "outbox" in the log, and check that the event streams have room.

      - alert: ReaperWorkOverdue
        expr: max by (job) (reaper_overdue_seconds{reason=~"queued|purging|intake_behind"}) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Cleanups that are free to go are not getting done.
          description: Run `reaper status`. If the queue is long, add processes or raise purge.concurrency and purge.max_objects_per_second where they are set.

      # A cleanup shows as queued or purging during each retry, hence the window.
      - alert: ReaperStorageErrors
        expr: max by (job) (max_over_time(reaper_overdue_seconds{reason="storage_error"}[3m])) > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Cleanups keep failing.
          description: The log and `reaper explain` give the cause. Mend the storage or its credentials; they are retried for ever.

      # Retries are at most 6 minutes and a quarter apart.
      - alert: ReaperReferencesFailing
        expr: sum by (job) (increase(reaper_failed_attempts_total{reason="referenced"}[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: A references query keeps failing, so its bucket's bytes stay.
          description: "`reaper explain` gives the query's error. Mend the query, or its role's rights."

      - alert: ReaperDeadLetters
        expr: max by (job) (reaper_dead_letters) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events were refused, and may block purges.
          description: Run `reaper dead list`. Retry each once its cause is mended, or publish a corrected event and discard it.

      - alert: ReaperHistoryGap
        expr: max by (job) (reaper_history_gaps) > 0
        labels: {severity: critical}
        annotations:
          summary: The database may lack events, so nothing is purged.
          description: "`reaper status` gives the cause. Run `reaper replay`, then `reaper resume`, as the runbook says."

      - alert: ReaperNeedsApproval
        expr: max by (job) (max_over_time(reaper_open_cleanups{reason="needs_approval"}[3m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A mass deletion awaits approval.
          description: Run `reaper approve --all --dry-run`. If it is a mistake, run `reaper pause` and `reaper undo` soon, as the hourly limit eases by itself.

      # The delay lets a restore that is on its way end the wait.
      - alert: ReaperNameReused
        expr: max by (job) (reaper_open_cleanups{reason="name_reused"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A deleted file's, project's or tenant's id was given to something new.
          description: "`reaper explain` says whose id it is. To keep the new file, restore the file, project or tenant that was deleted; to let it go, delete it again."

      # A name that is rightly in use again stays counted, so this watches for a rise.
      - alert: ReaperBytesKept
        expr: |
          max by (job, reason) (reaper_kept_deletions)
          > min by (job, reason) (min_over_time(reaper_kept_deletions[1d]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Deletions ended with their bytes left in storage.
          description: Run `reaper list --reason {{ $labels.reason }}`. If a bucket was copied, `reaper purge --written-before` deletes what was kept as rewritten.

      - alert: ReaperCDNFailing
        expr: max by (job) (reaper_cdn_failing_requests) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: An edge cache refuses purges, and may still serve deleted files.
          description: "`reaper status` gives the bucket and the error. Mend its cdn settings; the requests are retried."

      - record: job:reaper_purged_files:increase1h
        expr: sum by (job) (increase(reaper_finished_cleanups_total{kind=~"file|object", pass="main"}[1h]))

      # The measure is the busiest hour of the week, so daily and weekly peaks
      # pass. It leaves out the last two hours, or a surge would raise its own
      # bar, and it needs a day of history.
      - alert: ReaperUnusualPurgeRate
        expr: |
          job:reaper_purged_files:increase1h > 1000
          and job:reaper_purged_files:increase1h > 3 * max_over_time(job:reaper_purged_files:increase1h[1w] offset 2h)
          and last_over_time(job:reaper_purged_files:increase1h[1w] offset 1d)
        labels: {severity: warning}
        annotations:
          summary: Over three times as many files were purged as in the week's busiest hour.
          description: If you expected no mass deletion, run `reaper pause`, find its source with `reaper audit`, and take the rest back with `reaper undo`.
