{{- if .Values.metrics.prometheusRule.enabled }}
{{- $staleAfter := add (include "respread.seconds" .Values.config.interval | mul 3) (include "respread.moveSeconds" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "respread.metadata" (dict "root" . "labels" .Values.metrics.prometheusRule.labels) | nindent 2 }}
spec:
  groups:
    - name: respread
      rules:
        - alert: RespreadHalted
          expr: max without (instance, pod) (respread_halted) == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: A moved replica did not come back, and all moves have stopped.
            description: respread status names the workload. Fix it, or run respread resume.
        - alert: RespreadStartFailed
          expr: max without (instance, pod) (respread_workload_start_failed) == 1
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: {{`A new pod of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} never became Ready. The next node failure would find the same.`}}
            description: {{`No replica was lost. respread audit {{ $labels.kind }}/{{ $labels.namespace }}/{{ $labels.name }} says what the pod was waiting for.`}}
        - alert: RespreadPodStillReleased
          expr: max without (instance, pod) (respread_released_pods) > 0
          for: {{ add (include "respread.moveSeconds" .) 300 }}s
          labels: {severity: warning}
          annotations:
            summary: The old pod of a surge can be neither evicted nor handed back, so its workload has one pod too many.
            description: No replica was lost, and other workloads still move. respread history says what is in the way.
        - alert: RespreadPodGated
          expr: max without (instance, pod) (respread_gated_pods) > 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: A pod cannot be scheduled, because respread's scheduling gate is still on it.
            description: respread status names the pod, and the leader's log says why the gate stays. Run respread cleanup.
        - alert: RespreadWorkloadsAtRisk
          expr: max without (instance, pod) (respread_workload_at_risk{level="node"} or ignoring (level) respread_workload_at_risk)
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: {{`One {{ $labels.level }} failure would leave {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} with no available replica.`}}
            description: {{`respread audit {{ $labels.kind }}/{{ $labels.namespace }}/{{ $labels.name }} gives the reason and the fix.`}}
        {{- /* This one stands for the workloads beyond the cap on those that are named. */}}
        - alert: RespreadWorkloadsAtRisk
          expr: >-
            max without (instance, pod) (respread_workloads_at_risk) > 0 unless ignoring (namespace) (
              max without (instance, pod) (respread_workloads_at_risk) <= ignoring (namespace)
              count without (namespace, kind, name) (max without (instance, pod) (respread_workload_at_risk)))
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: {{`One {{ $labels.level }} holds every replica of {{ $value }} critical workload(s).`}}
            description: respread plan says what keeps each from moving.
        - alert: RespreadMovesFailing
          expr: sum without (instance, pod, outcome) (increase(respread_moves_total{outcome=~"no-gain|refused"}[2h])) >= 3
          labels: {severity: warning}
          annotations:
            summary: Moves keep being refused, or gain nothing.
            description: respread history says how each ended.
        - alert: RespreadSuspended
          expr: max without (instance, pod) (respread_suspended) == 1
          for: 24h
          labels: {severity: info}
          annotations:
            summary: Moves have been suspended for a day.
            description: respread status gives the reason, and respread resume lifts it.
        {{- /* A dry run takes no Lease, so it has no leader. */}}
        {{- if not (index .Values.config "dry-run") }}
        - alert: RespreadNoLeader
          expr: absent(respread_leader == 1)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: No respread pod leads, or none is scraped.
            description: Look at the pods' logs, and at who holds the Lease in respread status.
        - alert: RespreadStale
          expr: time() - respread_last_pass_timestamp_seconds > {{ $staleAfter }} and respread_leader == 1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The leader has stopped looking at the cluster.
            description: Its log says why its passes fail.
        {{- end }}
{{- end }}
