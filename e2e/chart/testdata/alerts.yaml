# Pod a leads and pod b stands by, unless a case says otherwise.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy pair fires nothing
    interval: 1m
    input_series:
      - {series: 'respread_leader{pod="a"}', values: 1+0x120}
      - {series: 'respread_leader{pod="b"}', values: 0+0x120}
      - {series: 'respread_last_pass_timestamp_seconds{pod="a"}', values: 0+60x120}
      - {series: 'respread_last_pass_timestamp_seconds{pod="b"}', values: 0+0x120}
      - {series: 'respread_halted{pod="a"}', values: 0+0x120}
      - {series: 'respread_suspended{pod="a"}', values: 0+0x120}
      - {series: 'respread_workloads_at_risk{pod="a", level="node"}', values: 2+0x30 0+0x89}
      - {series: 'respread_moves_total{pod="a", outcome="spread"}', values: 0+1x120}
      - {series: 'respread_moves_total{pod="a", outcome="no-gain"}', values: 0+0x30 1+0x89}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: workloads beyond the cap stay at risk across a change of leader
    interval: 1m
    input_series:
      - {series: 'respread_workloads_at_risk{pod="a", level="zone"}', values: 2+0x30 0+0x40}
      - {series: 'respread_workloads_at_risk{pod="b", level="zone"}', values: 0+0x30 2+0x40}
    alert_rule_test:
      - {alertname: RespreadWorkloadsAtRisk, eval_time: 59m, exp_alerts: []}
      - alertname: RespreadWorkloadsAtRisk
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, level: zone}
            exp_annotations:
              summary: One zone holds every replica of 2 critical workload(s).
              description: respread plan says what keeps each from moving.

  - name: a named workload fires once, in its own namespace, across a change of leader
    interval: 1m
    input_series:
      - {series: 'respread_workloads_at_risk{namespace="respread", pod="a", level="node"}', values: 1+0x70}
      - {series: 'respread_workloads_at_risk{namespace="respread", pod="a", level="zone"}', values: 1+0x70}
      - {series: 'respread_workload_at_risk{namespace="shop", kind="Deployment", name="web", pod="a", level="node"}', values: 1+0x30 stale}
      - {series: 'respread_workload_at_risk{namespace="shop", kind="Deployment", name="web", pod="b", level="node"}', values: _x31 1+0x39}
      - {series: 'respread_workload_at_risk{namespace="shop", kind="Deployment", name="web", pod="a", level="zone"}', values: 1+0x30 stale}
      - {series: 'respread_workload_at_risk{namespace="shop", kind="Deployment", name="web", pod="b", level="zone"}', values: _x31 1+0x39}
    alert_rule_test:
      - alertname: RespreadWorkloadsAtRisk
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, level: node, namespace: shop, kind: Deployment, name: web}
            exp_annotations:
              summary: One node failure would leave Deployment shop/web with no available replica.
              description: respread audit Deployment/shop/web gives the reason and the fix.

  - name: a halt, failing moves and a leader that makes no pass
    interval: 1m
    input_series:
      - {series: 'respread_leader{pod="a"}', values: 1+0x60}
      - {series: 'respread_halted{pod="a"}', values: 1+0x60}
      - {series: 'respread_last_pass_timestamp_seconds{pod="a"}', values: 60+0x60}
      - {series: 'respread_moves_total{pod="a", outcome="no-gain"}', values: 0+0x10 2+0x49}
      - {series: 'respread_moves_total{pod="a", outcome="refused"}', values: 0+0x20 1+0x39}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="RespreadHalted"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="RespreadHalted"}', value: 1}
          - {labels: '{alertname="RespreadMovesFailing"}', value: 1}
          - {labels: '{alertname="RespreadStale"}', value: 1}

  - name: two standbys, and then no pod at all
    interval: 1m
    input_series:
      - {series: 'respread_leader{pod="a"}', values: 0+0x15}
      - {series: 'respread_leader{pod="b"}', values: 0+0x15}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[150s])
        eval_time: 14m
        exp_samples: &noLeader
          - {labels: '{alertname="RespreadNoLeader", alertstate="firing", severity="warning"}', value: 3}
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[150s])', eval_time: 40m, exp_samples: *noLeader}

  - name: a forgotten suspension
    interval: 1m
    input_series:
      - {series: 'respread_suspended{pod="a"}', values: 1+0x1500}
    alert_rule_test:
      - {alertname: RespreadSuspended, eval_time: 23h, exp_alerts: []}
      - alertname: RespreadSuspended
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations:
              summary: Moves have been suspended for a day.
              description: respread status gives the reason, and respread resume lifts it.

  - name: a gate that stays, and one that does not
    interval: 1m
    input_series:
      - {series: 'respread_gated_pods{pod="a"}', values: 0 1 0 0 0 1 1 1 1}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing", alertname="RespreadPodGated"}[6m])', eval_time: 6m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="RespreadPodGated"}', value: 1}

  - name: a new pod that never became Ready
    interval: 1m
    input_series:
      - {series: 'respread_workload_start_failed{pod="a", namespace="shop", kind="Deployment", name="web"}', values: _ _ 1 1 1}
    alert_rule_test:
      - {alertname: RespreadStartFailed, eval_time: 1m, exp_alerts: []}
      - alertname: RespreadStartFailed
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, kind: Deployment, name: web}
            exp_annotations:
              summary: A new pod of Deployment shop/web never became Ready. The next node failure would find the same.
              description: No replica was lost. respread audit Deployment/shop/web says what the pod was waiting for.

  - name: a slow surge, and then a pod that stays released
    interval: 1m
    input_series:
      - {series: 'respread_released_pods{pod="a"}', values: 1+0x10 0 1+0x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing", alertname="RespreadPodStillReleased"}[25m])', eval_time: 25m, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing", alertname="RespreadPodStillReleased"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RespreadPodStillReleased"}', value: 1}
