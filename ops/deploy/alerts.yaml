# Example Prometheus rules. Every API process reports the same gauges, so they are taken with max or min.
groups:
  - name: runstone
    rules:
      - alert: RunstoneNotReporting
        expr: absent(runstone_log_events)
        for: 2m
        labels: {severity: page}
        annotations: {summary: "No API process answers. Check them, the database and the scraper's key."}
      - alert: RunstoneNoWorkers
        expr: max(sum without (sandbox) (runstone_workers)) == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: No worker is alive.}
      - alert: RunstoneWorkerWithoutSandbox
        expr: max(runstone_workers{sandbox="none"}) > 0
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: A worker cannot run programs. `runstone doctor` says why.}
      - alert: RunstoneQueueBacklog
        expr: max(runstone_queue_depth{state="queued"}) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: Episodes have been waiting for a worker for half an hour.}
      - alert: RunstoneProjectionBehind
        expr: max by (projection) (runstone_projection_lag_events) > 10000
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.projection }} is far behind the log."}
      - alert: RunstoneProjectionHalted
        expr: max by (projection) (runstone_projection_halted) == 1
        labels: {severity: page}
        annotations: {summary: "{{ $labels.projection }} has stopped. See `runstone projections status`."}
      - alert: RunstoneNotSigning
        expr: max(runstone_checkpoint_age_seconds) > 60 or max(runstone_signing_refused) == 1
        for: 2m
        labels: {severity: page}
        annotations: {summary: Events are not being signed. `runstone doctor` says why.}
      - alert: RunstoneProviderErrors
        expr: sum by (provider) (increase(runstone_provider_errors_total[10m])) > 5
        labels: {severity: ticket}
        annotations: {summary: "Calls to {{ $labels.provider }} fail after their retries."}
      - alert: RunstoneSlowSandbox
        expr: histogram_quantile(0.95, sum by (le) (rate(runstone_sandbox_seconds_bucket[10m]))) > 15
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: Executions are slow or are waiting for slots.}
      - alert: RunstoneSlowSteps
        expr: histogram_quantile(0.95, sum by (le) (rate(runstone_step_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: Answers wait long for their verdicts.}
