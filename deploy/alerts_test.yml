# "make test-alerts" runs these. Each rule needs a time at which it fires, and one at which it is silent.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a guarantee is unmet only while its subtree waits for that resource
    interval: 1m
    input_series:
      # The lead moves from n1 to n2 after 10 minutes, which must not start the wait again.
      - {series: 'allot_raft_leader{job="allot",instance="n1"}', values: 1x9 0x20}
      - {series: 'allot_raft_leader{job="allot",instance="n2"}', values: 0x9 1x20}
      # The role "short" gets its guarantee after 20 minutes, and still waits for more. By then n1 has fallen behind.
      - {series: 'allot_quota_guarantee{job="allot",instance="n1",role="short",resource="gpus"}', values: 8x30}
      - {series: 'allot_quota_consumed{job="allot",instance="n1",role="short",resource="gpus"}', values: 2x30}
      - {series: 'allot_role_resources_waiting{job="allot",instance="n1",role="short",resource="gpus"}', values: 9x30}
      - {series: 'allot_quota_guarantee{job="allot",instance="n2",role="short",resource="gpus"}', values: 8x30}
      - {series: 'allot_quota_consumed{job="allot",instance="n2",role="short",resource="gpus"}', values: 2x19 8x10}
      - {series: 'allot_role_resources_waiting{job="allot",instance="n2",role="short",resource="gpus"}', values: 9x19 3x10}
      # The role "idle" waits only for a resource that it is not guaranteed.
      - {series: 'allot_quota_guarantee{job="allot",instance="n2",role="idle",resource="gpus"}', values: 8x30}
      - {series: 'allot_quota_consumed{job="allot",instance="n2",role="idle",resource="gpus"}', values: 0x30}
      - {series: 'allot_role_resources_waiting{job="allot",instance="n2",role="idle",resource="gpus"}', values: 0x30}
      - {series: 'allot_role_resources_waiting{job="allot",instance="n2",role="idle",resource="cpus"}', values: 4x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: AllotGuaranteeUnmet, exp_alerts: []}
      - eval_time: 16m
        alertname: AllotGuaranteeUnmet
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, role: short, resource: gpus}
            exp_annotations: {summary: "Role short of allot waits for gpus, and is 6 short of its guarantee."}
      - {eval_time: 28m, alertname: AllotGuaranteeUnmet, exp_alerts: []}

  - name: an eviction that is not honoured fires on the leader's word
    interval: 1m
    input_series:
      - {series: 'allot_raft_leader{job="allot",instance="n1"}', values: 1x15}
      - {series: 'allot_raft_leader{job="allot",instance="n2"}', values: 0x15}
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="eviction"}', values: 0x4 1x4 0x5}
      - {series: 'allot_alarm{job="allot",instance="n2",alarm="eviction"}', values: 0x4 1x10}
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="unreserve"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 4m, alertname: AllotEvictionNotHonoured, exp_alerts: []}
      - eval_time: 5m
        alertname: AllotEvictionNotHonoured
        exp_alerts:
          - exp_labels: {severity: warning, job: allot}
            exp_annotations: {summary: "The master of allot has not released a member that was evicted."}
      - {eval_time: 11m, alertname: AllotEvictionNotHonoured, exp_alerts: []}

  - name: a node is down, and other jobs do not count
    interval: 1m
    input_series:
      - {series: 'up{job="allot",instance="n1"}', values: 1x1 0x4 1x3}
      - {series: 'up{job="allot",instance="n2"}', values: 1x10}
      - {series: 'up{job="allotment",instance="n1"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 3m, alertname: AllotNodeDown, exp_alerts: []}
      - eval_time: 4m
        alertname: AllotNodeDown
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: n1}
            exp_annotations: {summary: "n1 cannot be scraped."}
      - {eval_time: 8m, alertname: AllotNodeDown, exp_alerts: []}

  - name: one of three voters is cut off for a while
    interval: 1m
    input_series:
      - {series: 'allot_raft_voters{job="allot",instance="n1"}', values: 3x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n2"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n2"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n3"}', values: 1x1 0x8 1x9}
      - {series: 'allot_raft_votes{job="allot",instance="n3"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 6m, alertname: AllotQuorumAtRisk, exp_alerts: []}
      - eval_time: 7m
        alertname: AllotQuorumAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: "allot cannot afford to lose another node."}
      - {eval_time: 12m, alertname: AllotQuorumAtRisk, exp_alerts: []}

  - name: two voters have none to spare
    interval: 1m
    input_series:
      - {series: 'allot_raft_voters{job="allot",instance="n1"}', values: 2x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n2"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n2"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: AllotQuorumAtRisk, exp_alerts: []}
      - eval_time: 5m
        alertname: AllotQuorumAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: "allot cannot afford to lose another node."}

  - name: a node without a vote does not stand in for a voter that is down
    interval: 1m
    input_series:
      - {series: 'allot_raft_voters{job="allot",instance="n1"}', values: 3x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n2"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n2"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n3"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n3"}', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: AllotQuorumAtRisk, exp_alerts: []}
      - eval_time: 5m
        alertname: AllotQuorumAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: "allot cannot afford to lose another node."}
      - {eval_time: 10m, alertname: AllotQuorumAtRisk, exp_alerts: []}

  - name: five voters can lose one, but not two
    interval: 1m
    input_series:
      - {series: 'allot_raft_voters{job="allot",instance="n1"}', values: 5x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n2"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n2"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n3"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n3"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n4"}', values: 1x9 stale}
      - {series: 'allot_raft_votes{job="allot",instance="n4"}', values: 1x9 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: AllotQuorumAtRisk, exp_alerts: []}
      - eval_time: 15m
        alertname: AllotQuorumAtRisk
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: "allot cannot afford to lose another node."}

  - name: a single node, and three that are too old to say whether they vote, are not at risk
    interval: 1m
    input_series:
      - {series: 'allot_raft_voters{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_votes{job="allot",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_voters{job="allot-old",instance="n1"}', values: 3x20}
      - {series: 'allot_raft_has_leader{job="allot-old",instance="n1"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot-old",instance="n2"}', values: 1x20}
      - {series: 'allot_raft_has_leader{job="allot-old",instance="n3"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: AllotQuorumAtRisk, exp_alerts: []}

  - name: no node leads
    interval: 1m
    input_series:
      - {series: 'allot_raft_leader{job="allot",instance="n1"}', values: 1x1 0x8}
      - {series: 'allot_raft_leader{job="allot",instance="n2"}', values: 0x5 1x4}
      - {series: 'up{job="allot",instance="n1"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: AllotNoLeader, exp_alerts: []}
      - eval_time: 3m
        alertname: AllotNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: "No node of allot serves as the leader."}
      - {eval_time: 6m, alertname: AllotNoLeader, exp_alerts: []}

  - name: no node can be scraped
    interval: 1m
    input_series:
      - {series: 'up{job="allot",instance="n1"}', values: 0x10}
      - {series: 'up{job="allot",instance="n2"}', values: 1x2 0x7}
    alert_rule_test:
      - {eval_time: 3m, alertname: AllotNoLeader, exp_alerts: []}
      - eval_time: 4m
        alertname: AllotNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: "No node of allot serves as the leader."}

  - name: the fifth new leader in 15 minutes
    interval: 1m
    input_series:
      - {series: 'allot_raft_leader_changes_total{job="allot",instance="n1"}', values: 0x15 1+1x4 5x20}
    alert_rule_test:
      - {eval_time: 18m, alertname: AllotLeaderFlapping, exp_alerts: []}
      - eval_time: 21m
        alertname: AllotLeaderFlapping
        exp_alerts:
          - exp_labels: {severity: warning, job: allot}
            exp_annotations: {summary: "The leader of allot keeps changing."}
      - {eval_time: 40m, alertname: AllotLeaderFlapping, exp_alerts: []}

  - name: a node stops applying, and one that lags by a minute is fine
    interval: 1m
    input_series:
      - {series: 'allot_raft_commit_index{job="allot",instance="n2"}', values: 10+10x20}
      - {series: 'allot_raft_applied_index{job="allot",instance="n2"}', values: 0+10x20}
      - {series: 'allot_raft_applied_index{job="allot",instance="n1"}', values: 10x14 160+10x5}
    alert_rule_test:
      - {eval_time: 7m, alertname: AllotNodeBehind, exp_alerts: []}
      - eval_time: 8m
        alertname: AllotNodeBehind
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: n1}
            exp_annotations: {summary: "n1 is more than two minutes behind."}
      - {eval_time: 15m, alertname: AllotNodeBehind, exp_alerts: []}

  - name: a node is rolled back
    interval: 1m
    input_series:
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="rolled_back"}', values: 0 1x4 0x3}
      - {series: 'allot_alarm{job="allot",instance="n2",alarm="recovery"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: AllotNodeRolledBack, exp_alerts: []}
      - eval_time: 3m
        alertname: AllotNodeRolledBack
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: n1, alarm: rolled_back}
            exp_annotations: {summary: "n1 has an old copy of its data, and has no vote until it has caught up."}
      - {eval_time: 6m, alertname: AllotNodeRolledBack, exp_alerts: []}

  - name: a disk is slow
    interval: 1m
    input_series:
      # n1 does 5 of 100 slowly, and n2 none.
      - {series: 'allot_raft_disk_write_duration_seconds_bucket{job="allot",instance="n1",le="0.1"}', values: 0+95x30}
      - {series: 'allot_raft_disk_write_duration_seconds_bucket{job="allot",instance="n1",le="1"}', values: 0+100x30}
      - {series: 'allot_raft_disk_write_duration_seconds_bucket{job="allot",instance="n1",le="+Inf"}', values: 0+100x30}
      - {series: 'allot_raft_disk_write_duration_seconds_bucket{job="allot",instance="n2",le="0.1"}', values: 0+100x30}
      - {series: 'allot_raft_disk_write_duration_seconds_bucket{job="allot",instance="n2",le="1"}', values: 0+100x30}
      - {series: 'allot_raft_disk_write_duration_seconds_bucket{job="allot",instance="n2",le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: AllotSlowDisk, exp_alerts: []}
      - eval_time: 12m
        alertname: AllotSlowDisk
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: n1}
            exp_annotations: {summary: "n1 takes over 100 ms to write its log."}

  - name: commits are slow
    interval: 1m
    input_series:
      # n1 does 5 of 100 slowly, and n2 none.
      - {series: 'allot_raft_commit_duration_seconds_bucket{job="allot",instance="n1",le="0.5"}', values: 0+95x30}
      - {series: 'allot_raft_commit_duration_seconds_bucket{job="allot",instance="n1",le="1"}', values: 0+100x30}
      - {series: 'allot_raft_commit_duration_seconds_bucket{job="allot",instance="n1",le="+Inf"}', values: 0+100x30}
      - {series: 'allot_raft_commit_duration_seconds_bucket{job="allot",instance="n2",le="0.5"}', values: 0+100x30}
      - {series: 'allot_raft_commit_duration_seconds_bucket{job="allot",instance="n2",le="1"}', values: 0+100x30}
      - {series: 'allot_raft_commit_duration_seconds_bucket{job="allot",instance="n2",le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: AllotSlowCommits, exp_alerts: []}
      - eval_time: 12m
        alertname: AllotSlowCommits
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: n1}
            exp_annotations: {summary: "n1 takes over 500 ms to commit."}

  - name: cycles are slow
    interval: 1m
    input_series:
      # n1 does 20 of 100 slowly, and n2 none.
      - {series: 'allot_allocation_run_duration_seconds_bucket{job="allot",instance="n1",le="5"}', values: 0+80x30}
      - {series: 'allot_allocation_run_duration_seconds_bucket{job="allot",instance="n1",le="10"}', values: 0+100x30}
      - {series: 'allot_allocation_run_duration_seconds_bucket{job="allot",instance="n1",le="+Inf"}', values: 0+100x30}
      - {series: 'allot_allocation_run_duration_seconds_bucket{job="allot",instance="n2",le="5"}', values: 0+100x30}
      - {series: 'allot_allocation_run_duration_seconds_bucket{job="allot",instance="n2",le="10"}', values: 0+100x30}
      - {series: 'allot_allocation_run_duration_seconds_bucket{job="allot",instance="n2",le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: AllotSlowCycles, exp_alerts: []}
      - eval_time: 17m
        alertname: AllotSlowCycles
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: n1}
            exp_annotations: {summary: "Cycles on n1 take over 5 s."}

  - name: one entry takes over 10 s
    interval: 1m
    input_series:
      - {series: 'allot_raft_applying_seconds{job="allot",instance="n1"}', values: 0 9 69 0}
    alert_rule_test:
      - {eval_time: 1m, alertname: AllotApplyStuck, exp_alerts: []}
      - eval_time: 2m
        alertname: AllotApplyStuck
        exp_alerts:
          - exp_labels: {severity: critical, job: allot, instance: n1}
            exp_annotations: {summary: "n1 has been applying one entry or snapshot for 1m 9s."}
      - {eval_time: 3m, alertname: AllotApplyStuck, exp_alerts: []}

  - name: entries keep taking over 1 s
    interval: 1m
    input_series:
      # Prometheus 2 keeps the bound as "1", and Prometheus 3 makes it "1.0".
      - {series: 'allot_raft_apply_duration_seconds_count{job="allot",instance="n1"}', values: 0+10x40}
      - {series: 'allot_raft_apply_duration_seconds_bucket{job="allot",instance="n1",le="1"}', values: 0+10x15 159+9x4 205+10x19}
      - {series: 'allot_raft_apply_duration_seconds_count{job="allot",instance="n2"}', values: 0+10x40}
      - {series: 'allot_raft_apply_duration_seconds_bucket{job="allot",instance="n2",le="1.0"}', values: 0+10x15 159+9x4 205+10x19}
      - {series: 'allot_raft_apply_duration_seconds_bucket{job="allot",instance="n1",le="0.1"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 17m, alertname: AllotSlowApplies, exp_alerts: []}
      - eval_time: 21m
        alertname: AllotSlowApplies
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: n1}
            exp_annotations: {summary: "n1 keeps taking over 1 s to apply an entry."}
          - exp_labels: {severity: warning, job: allot, instance: n2}
            exp_annotations: {summary: "n2 keeps taking over 1 s to apply an entry."}
      - {eval_time: 40m, alertname: AllotSlowApplies, exp_alerts: []}

  - name: requests are refused for 5 minutes, and one burst is fine
    interval: 1m
    input_series:
      - {series: 'allot_overloaded_total{job="allot",instance="n1"}', values: 0+5x10 50x9}
      - {series: 'allot_overloaded_total{job="allot",instance="n2"}', values: 0x3 90x16}
    alert_rule_test:
      - {eval_time: 5m, alertname: AllotOverloaded, exp_alerts: []}
      - eval_time: 7m
        alertname: AllotOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, job: allot, instance: n1}
            exp_annotations: {summary: "n1 is refusing requests because its queues are full."}
      - {eval_time: 14m, alertname: AllotOverloaded, exp_alerts: []}

  - name: over 5% of requests fail, and refusals do not count
    interval: 1m
    input_series:
      - {series: 'allot_http_requests_total{job="allot",instance="n1",status="200"}', values: 0+50x40}
      - {series: 'allot_http_requests_total{job="allot",instance="n1",status="409"}', values: 0+40x40}
      - {series: 'allot_http_requests_total{job="allot",instance="n1",status="503"}', values: 0+10x20 201+1x19}
    alert_rule_test:
      - {eval_time: 10m, alertname: AllotRequestsFailing, exp_alerts: []}
      - eval_time: 12m
        alertname: AllotRequestsFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: allot}
            exp_annotations: {summary: "Over 5% of the requests to allot fail."}
      - {eval_time: 30m, alertname: AllotRequestsFailing, exp_alerts: []}

  - name: no master leads for 2 minutes, on the leader's word
    interval: 1m
    input_series:
      - {series: 'allot_raft_leader{job="allot",instance="n1"}', values: 1x12}
      - {series: 'allot_raft_leader{job="allot",instance="n2"}', values: 0x12}
      # The first gap is a failover of the master. n2 has fallen behind.
      - {series: 'allot_master_live{job="allot",instance="n1"}', values: 1 0x1 1x1 0x4 1x2}
      - {series: 'allot_master_live{job="allot",instance="n2"}', values: 1x12}
    alert_rule_test:
      - {eval_time: 2m, alertname: AllotNoMaster, exp_alerts: []}
      - eval_time: 7m
        alertname: AllotNoMaster
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: "No master leads allot, so nothing is launched."}
      - {eval_time: 10m, alertname: AllotNoMaster, exp_alerts: []}

  - name: any node raises the alarm divergence
    interval: 1m
    input_series:
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="divergence"}', values: 0x5}
      - {series: 'allot_alarm{job="allot",instance="n2",alarm="divergence"}', values: 0x1 1x1 0x1}
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="eviction"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: AllotReplicasDiverged, exp_alerts: []}
      - eval_time: 2m
        alertname: AllotReplicasDiverged
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: "The replicas of allot differ."}
      - {eval_time: 4m, alertname: AllotReplicasDiverged, exp_alerts: []}

  - name: any node raises the alarm lost_writes
    interval: 1m
    input_series:
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="lost_writes"}', values: 0x5}
      - {series: 'allot_alarm{job="allot",instance="n2",alarm="lost_writes"}', values: 0x1 1x1 0x1}
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="eviction"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: AllotWritesLost, exp_alerts: []}
      - eval_time: 2m
        alertname: AllotWritesLost
        exp_alerts:
          - exp_labels: {severity: critical, job: allot}
            exp_annotations: {summary: "A node of allot has acknowledged writes that the others lack."}
      - {eval_time: 4m, alertname: AllotWritesLost, exp_alerts: []}

  - name: any node raises the alarm resurrected
    interval: 1m
    input_series:
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="resurrected"}', values: 0x5}
      - {series: 'allot_alarm{job="allot",instance="n2",alarm="resurrected"}', values: 0x1 1x1 0x1}
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="eviction"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: AllotReservationResurrected, exp_alerts: []}
      - eval_time: 2m
        alertname: AllotReservationResurrected
        exp_alerts:
          - exp_labels: {severity: warning, job: allot}
            exp_annotations: {summary: "An agent of allot has brought back a reservation that was unreserved."}
      - {eval_time: 4m, alertname: AllotReservationResurrected, exp_alerts: []}

  - name: the leader raises the alarm unreserve
    interval: 1m
    input_series:
      - {series: 'allot_raft_leader{job="allot",instance="n1"}', values: 1x5}
      - {series: 'allot_raft_leader{job="allot",instance="n2"}', values: 0x5}
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="unreserve"}', values: 0x1 1x1 0x1}
      - {series: 'allot_alarm{job="allot",instance="n2",alarm="unreserve"}', values: 1x5}
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="eviction"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: AllotUnreserveFailing, exp_alerts: []}
      - eval_time: 2m
        alertname: AllotUnreserveFailing
        exp_alerts:
          - exp_labels: {severity: warning, job: allot}
            exp_annotations: {summary: "An agent of allot keeps failing an unreserve."}
      - {eval_time: 4m, alertname: AllotUnreserveFailing, exp_alerts: []}

  - name: the leader raises the alarm recovery
    interval: 1m
    input_series:
      - {series: 'allot_raft_leader{job="allot",instance="n1"}', values: 1x5}
      - {series: 'allot_raft_leader{job="allot",instance="n2"}', values: 0x5}
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="recovery"}', values: 0x1 1x1 0x1}
      - {series: 'allot_alarm{job="allot",instance="n2",alarm="recovery"}', values: 1x5}
      - {series: 'allot_alarm{job="allot",instance="n1",alarm="eviction"}', values: 1x5}
    alert_rule_test:
      - {eval_time: 1m, alertname: AllotRecoveryNeedsDecision, exp_alerts: []}
      - eval_time: 2m
        alertname: AllotRecoveryNeedsDecision
        exp_alerts:
          - exp_labels: {severity: critical, job: allot, instance: n1, alarm: recovery}
            exp_annotations: {summary: "Too many agents have not returned to the new master of allot."}
      - {eval_time: 4m, alertname: AllotRecoveryNeedsDecision, exp_alerts: []}

  - name: operations are pending at every scrape
    interval: 1m
    input_series:
      - {series: 'allot_raft_leader{job="allot",instance="n1"}', values: 1x80}
      - {series: 'allot_raft_leader{job="allot",instance="n2"}', values: 0x80}
      - {series: 'allot_operations_pending{job="allot",instance="n1"}', values: 0 2x69 0x9}
      - {series: 'allot_operations_pending{job="allot",instance="n2"}', values: 2x80}
    alert_rule_test:
      - {eval_time: 58m, alertname: AllotOperationsStuck, exp_alerts: []}
      - eval_time: 62m
        alertname: AllotOperationsStuck
        exp_alerts:
          - exp_labels: {severity: warning, job: allot}
            exp_annotations: {summary: "allot has had operations pending for half an hour or more."}
      - {eval_time: 72m, alertname: AllotOperationsStuck, exp_alerts: []}

  - name: cycles are paused for half an hour
    interval: 1m
    input_series:
      - {series: 'allot_raft_leader{job="allot",instance="n1"}', values: 1x40}
      - {series: 'allot_raft_leader{job="allot",instance="n2"}', values: 0x40}
      - {series: 'allot_allocation_paused{job="allot",instance="n1"}', values: 0 1x34 0x4}
      - {series: 'allot_allocation_paused{job="allot",instance="n2"}', values: 1x40}
    alert_rule_test:
      - {eval_time: 30m, alertname: AllotAllocationPaused, exp_alerts: []}
      - eval_time: 31m
        alertname: AllotAllocationPaused
        exp_alerts:
          - exp_labels: {severity: warning, job: allot}
            exp_annotations: {summary: "allot is paused, and makes no offers."}
      - {eval_time: 36m, alertname: AllotAllocationPaused, exp_alerts: []}

  - name: roles are omitted, and the roles of frameworks do not count
    interval: 1m
    input_series:
      - {series: 'allot_metrics_omitted{job="allot",instance="n1",kind="role"}', values: 3x70}
      - {series: 'allot_metrics_omitted{job="allot",instance="n1",kind="resource"}', values: 0x70}
      - {series: 'allot_metrics_omitted{job="allot",instance="n1",kind="framework_role"}', values: 9x70}
    alert_rule_test:
      - {eval_time: 59m, alertname: AllotMetricsOmitted, exp_alerts: []}
      - eval_time: 60m
        alertname: AllotMetricsOmitted
        exp_alerts:
          - exp_labels: {severity: info, job: allot, kind: role}
            exp_annotations: {summary: "allot has too many of the kind role to export them all."}
