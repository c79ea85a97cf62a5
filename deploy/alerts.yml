# Example Prometheus alerts, for a scrape job named "coldread".
groups:
  - name: coldread
    rules:
      - alert: ColdreadDown
        expr: up{job="coldread"} == 0
        for: 2m
        annotations:
          summary: The daemon does not answer. See `journalctl -u coldread`.
      - alert: ColdreadNotReady
        expr: coldread_ready == 0
        for: 30m
        annotations:
          summary: Payer answers are partial. GET /ready says why.
      - alert: ColdreadLagging
        expr: coldread_lag_seconds > 300
        for: 5m
        annotations:
          summary: The index is falling behind the chain. Run `coldread doctor`.
      - alert: ColdreadBlocksRefused
        expr: coldread_refused_blocks > 0 and coldread_missing_blocks > 0
        for: 2h
        annotations:
          summary: Some blocks are not served. `coldread status` names them.
      - alert: ColdreadAuditMismatch
        expr: delta(coldread_audit_mismatches[1h]) > 0 or coldread_audit_disputed_blocks > 0
        annotations:
          summary: An endpoint left out transfers with no error. Run `coldread doctor`.
      - alert: ColdreadEndpointFailing
        expr: >
          sum by (instance, host) (rate(coldread_rpc_outcomes_total{outcome!~"ok|reverted"}[15m]))
          / sum by (instance, host) (rate(coldread_rpc_outcomes_total[15m])) > 0.5
        for: 30m
        annotations:
          summary: Most requests to {{ $labels.host }} fail.
      - alert: ColdreadServerErrors
        expr: sum by (instance) (rate(coldread_request_seconds_count{status="500"}[10m])) > 0
        for: 10m
        annotations:
          summary: Requests fail inside the daemon. Its log has the cause.
      - alert: ColdreadAnchorLate
        expr: coldread_anchor_oldest_unconfirmed_seconds > 3 * 86400
        annotations:
          summary: A report has waited three days for Bitcoin. `coldread status` says why.
      - alert: ColdreadDigestSourceFailing
        expr: coldread_anchor_source_failing > 0 or coldread_anchor_source_unread_days > 1
        for: 2h
        annotations:
          summary: Digests cannot be read from {{ $labels.host }}. `coldread status` says why.
      - alert: ColdreadWebhookFailing
        expr: coldread_alerts_owed > 0
        for: 30m
        annotations:
          summary: Events wait for the webhook. Run `coldread doctor --webhook`.
      - alert: ColdreadWebhookRefused
        expr: delta(coldread_alerts_set_aside[1h]) > 0
        annotations:
          summary: The webhook refused an event, which was set aside. `coldread events` marks it.
      - alert: ColdreadDiskLow
        expr: coldread_disk_free_bytes < 2 * 1024 ^ 3
        for: 15m
        annotations:
          summary: Under 2 GiB are free. Add disk or shorten indexer.retain.
