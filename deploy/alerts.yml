# Prometheus alert rules for Allot. docs/monitoring.md says what to do about each.
# They assume one job for each cluster, named allot or allot-something.
# Every node exports the replicated state, so rules about it take the leader's word.
groups:
  - name: allot-nodes
    rules:
      - alert: AllotNodeDown
        expr: up{job=~"allot(-.+)?"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: AllotQuorumAtRisk
        # A single voter is left out, as its owner has chosen to do without a spare. A node too old to export allot_raft_votes counts as voting.
        expr: sum by (job) (allot_raft_has_leader unless allot_raft_votes == 0) <= floor((max by (job) (allot_raft_voters) > 1) / 2) + 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} cannot afford to lose another node."
      - alert: AllotNoLeader
        expr: max by (job) (allot_raft_leader) == 0 or max by (job) (up{job=~"allot(-.+)?"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No node of {{ $labels.job }} serves as the leader."
      - alert: AllotLeaderFlapping
        expr: max by (job) (increase(allot_raft_leader_changes_total[15m])) > 4
        labels: {severity: warning}
        annotations:
          summary: "The leader of {{ $labels.job }} keeps changing."
      - alert: AllotNodeBehind
        expr: max by (job) (allot_raft_commit_index offset 2m) > on (job) group_right () allot_raft_applied_index
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is more than two minutes behind."
      - alert: AllotNodeRolledBack
        expr: allot_alarm{alarm="rolled_back"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has an old copy of its data, and has no vote until it has caught up."
      - alert: AllotSlowDisk
        expr: histogram_quantile(0.99, rate(allot_raft_disk_write_duration_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over 100 ms to write its log."
      - alert: AllotSlowCommits
        expr: histogram_quantile(0.99, rate(allot_raft_commit_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over 500 ms to commit."
      - alert: AllotApplyStuck
        expr: allot_raft_applying_seconds > 10
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has been applying one entry or snapshot for {{ $value | humanizeDuration }}."
      - alert: AllotSlowApplies
        expr: increase(allot_raft_apply_duration_seconds_count[15m]) - ignoring (le) increase(allot_raft_apply_duration_seconds_bucket{le=~"1(.0)?"}[15m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps taking over 1 s to apply an entry."
      - alert: AllotOverloaded
        expr: rate(allot_overloaded_total[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is refusing requests because its queues are full."
      - alert: AllotRequestsFailing
        expr: sum by (job) (rate(allot_http_requests_total{status=~"5.."}[5m])) / sum by (job) (rate(allot_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the requests to {{ $labels.job }} fail."
  - name: allot-state
    rules:
      - alert: AllotNoMaster
        expr: max by (job) (allot_master_live and on (job, instance) allot_raft_leader == 1) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No master leads {{ $labels.job }}, so nothing is launched."
      - alert: AllotReplicasDiverged
        expr: max by (job) (allot_alarm{alarm="divergence"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "The replicas of {{ $labels.job }} differ."
      - alert: AllotWritesLost
        expr: max by (job) (allot_alarm{alarm="lost_writes"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "A node of {{ $labels.job }} has acknowledged writes that the others lack."
      - alert: AllotUnreserveFailing
        expr: max by (job) (allot_alarm{alarm="unreserve"} and on (job, instance) allot_raft_leader == 1) == 1
        labels: {severity: warning}
        annotations:
          summary: "An agent of {{ $labels.job }} keeps failing an unreserve."
      - alert: AllotReservationResurrected
        expr: max by (job) (allot_alarm{alarm="resurrected"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "An agent of {{ $labels.job }} has brought back a reservation that was unreserved."
      - alert: AllotRecoveryNeedsDecision
        expr: allot_alarm{alarm="recovery"} == 1 and on (job, instance) allot_raft_leader == 1
        labels: {severity: critical}
        annotations:
          summary: "Too many agents have not returned to the new master of {{ $labels.job }}."
      - alert: AllotEvictionNotHonoured
        expr: max by (job) (allot_alarm{alarm="eviction"} and on (job, instance) allot_raft_leader == 1) == 1
        labels: {severity: warning}
        annotations:
          summary: "The master of {{ $labels.job }} has not released a member that was evicted."
      - alert: AllotGuaranteeUnmet
        expr: >-
          max by (job, role, resource) (
            allot_quota_guarantee - allot_quota_consumed > 0
            and allot_role_resources_waiting > 0
            and on (job, instance) allot_raft_leader == 1
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Role {{ $labels.role }} of {{ $labels.job }} waits for {{ $labels.resource }}, and is {{ $value | humanize }} short of its guarantee."
      - alert: AllotOperationsStuck
        expr: max by (job) (min_over_time(allot_operations_pending[30m]) and on (job, instance) allot_raft_leader == 1) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has had operations pending for half an hour or more."
      - alert: AllotAllocationPaused
        expr: max by (job) (allot_allocation_paused and on (job, instance) allot_raft_leader == 1) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is paused, and makes no offers."
      - alert: AllotSlowCycles
        expr: histogram_quantile(0.9, rate(allot_allocation_run_duration_seconds_bucket[10m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Cycles on {{ $labels.instance }} take over 5 s."
      - alert: AllotMetricsOmitted
        expr: max by (job, kind) (allot_metrics_omitted{kind!="framework_role"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job }} has too many of the kind {{ $labels.kind }} to export them all."
