# Every rule keeps a `cluster` label where there is one, so they also work over a fleet.
groups:
  - name: explain-sched
    rules:
      - alert: ExplainSchedExecutorsPending
        expr: |
          max by (cluster, namespace, cause) (explain_sched_pending_executor_oldest_seconds{namespace=~".+"}) > 600
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Executors in {{ $labels.namespace }} have been Pending for {{ $value | humanizeDuration }}: {{ $labels.cause }}."
          command: kubectl explain-scheduling -n {{ $labels.namespace }} -l spark-role=executor
          runbook_url: docs/runbooks.md#explainschedexecutorspending

      - alert: ExplainSchedFragmentation
        expr: |
          max by (cluster, namespace) (explain_sched_pending_oldest_seconds{cause="Fragmentation", namespace=~".+"}) > 600
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Pods in {{ $labels.namespace }} wait although their nodes have room in all: no one node has enough."
          command: kubectl explain-scheduling -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#explainschedfragmentation

      - alert: ExplainSchedExecutorExceedsQuota
        expr: |
          min by (cluster, namespace, quota, shape) (explain_sched_quota_headroom_pods{namespace=~".+"}) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Quota {{ $labels.namespace }}/{{ $labels.quota }} would refuse the next executor ({{ $labels.shape }})."
          command: kubectl explain-scheduling -n {{ $labels.namespace }} --capacity
          runbook_url: docs/runbooks.md#explainschedexecutorexceedsquota

      - alert: ExplainSchedExecutorsRefused
        expr: |
          max by (cluster, namespace, cause) (explain_sched_refused_applications{namespace=~".+"}) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Spark applications in {{ $labels.namespace }} cannot create executors ({{ $value }} of them): {{ $labels.cause }}."
          command: kubectl explain-scheduling -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#explainschedexecutorsrefused

      # The series is joined across restarts of the agent, and a trend counts only after two hours of it.
      - alert: ExplainSchedQuotaFilling
        expr: |
          max by (cluster, namespace, quota, resource) (explain_sched_quota_used_ratio{namespace=~".+"}) >= 0.7 < 1
          and
          predict_linear(max by (cluster, namespace, quota, resource) (explain_sched_quota_used_ratio)[6h:5m], 4 * 3600) > 1
          and
          max by (cluster, namespace, quota, resource) (explain_sched_quota_used_ratio offset 2h)
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "Quota {{ $labels.namespace }}/{{ $labels.quota }} has used {{ $value | humanizePercentage }} of its {{ $labels.resource }}, and is on course to fill within 4 hours."
          command: kubectl explain-scheduling -n {{ $labels.namespace }} --capacity
          runbook_url: docs/runbooks.md#explainschedquotafilling

      # increase() cannot see the increments that a series was born with, so a new series counts in full.
      - alert: ExplainSchedRepeatedOOMKills
        expr: |
          sum by (cluster, namespace, role, cause) (
            (
              max_over_time(explain_sched_terminations_total{cause=~"OOMKilled|NodeOOM|JvmOutOfMemory", namespace=~".+"}[30m])
              unless
              last_over_time(explain_sched_terminations_total[1d] offset 30m)
            )
            or
            increase(explain_sched_terminations_total{cause=~"OOMKilled|NodeOOM|JvmOutOfMemory", namespace=~".+"}[30m])
          ) >= 2
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | printf \"%.0f\" }} pods in {{ $labels.namespace }} (role {{ $labels.role }}) ran out of memory in 30 minutes: {{ $labels.cause }}."
          command: kubectl -n {{ $labels.namespace }} get events --field-selector reason=BadTermination; kubectl explain-scheduling -n {{ $labels.namespace }} POD
          runbook_url: docs/runbooks.md#explainschedrepeatedoomkills

      - alert: ExplainSchedDriverDeadlock
        expr: |
          max by (cluster, namespace) (explain_sched_deadlocked_applications{namespace=~".+"}) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Spark drivers in {{ $labels.namespace }} ({{ $value }} of them) hold the room that executors need. Waiting will not help."
          command: kubectl explain-scheduling -n {{ $labels.namespace }}
          runbook_url: docs/runbooks.md#explainscheddriverdeadlock

      - alert: ExplainSchedAgentStale
        expr: |
          time() - max by (cluster) (explain_sched_last_sync_timestamp_seconds) > 300
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The agent's view of the cluster is out of date, and so are its other alerts.
          command: kubectl logs -n NAMESPACE -l app.kubernetes.io/name=explain-sched-agent; kubectl explain-scheduling -A
          runbook_url: docs/runbooks.md#explainschedagentstale

      # absent() is silent while any one cluster of a fleet reports, so a cluster that has stopped is named for a day.
      - alert: ExplainSchedAgentAbsent
        expr: |
          absent(explain_sched_last_sync_timestamp_seconds)
          or
          (
            group by (cluster) (last_over_time(explain_sched_last_sync_timestamp_seconds[1d]))
            unless
            group by (cluster) (explain_sched_last_sync_timestamp_seconds)
          )
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Prometheus has no metrics from the agent, so its other alerts cannot fire.
          command: kubectl explain-scheduling -A -l app.kubernetes.io/name=explain-sched-agent
          runbook_url: docs/runbooks.md#explainschedagentabsent
