# NAMESPACE stands for a matcher of the release's namespace.
- alert: OrcaNoLiveRunner
  expr: max(orca_members{NAMESPACE,state="live"}) == 0
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: No runner takes new sessions, so submissions get 503. See `kubectl get runners -o wide`.
- alert: OrcaNoConductor
  expr: absent(orca_open_streams{NAMESPACE})
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: No conductor can be scraped, so the API is probably down.
- alert: OrcaStoreDown
  expr: orca_store_up{NAMESPACE} == 0
  for: 1m
  labels: {severity: critical}
  annotations:
    summary: "{{ $labels.pod }} cannot write to the database."
- alert: OrcaRunnerUnreachable
  expr: max(orca_members{NAMESPACE,state="unreachable"}) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: A runner pod does not answer. See `kubectl get runners -o wide`.
- alert: OrcaOperatorNotSyncing
  expr: absent(time() - orca_operator_last_sync_timestamp_seconds{NAMESPACE} < 120)
  for: 3m
  labels: {severity: warning}
  annotations:
    summary: No operator reaches a conductor, so changes to profiles and runners do not take effect.
- alert: OrcaSandboxesFailing
  expr: orca_operator_runner_condition{NAMESPACE,type="SandboxesReady"} == 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: "Sandboxes of Runner {{ $labels.runner }} do not start. Its SandboxesReady condition says why."
- alert: OrcaNetworkPolicyNotEnforced
  expr: orca_operator_runner_condition{NAMESPACE,type="NetworkPolicyEnforced"} == 0
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: "Sandboxes of Runner {{ $labels.runner }} can reach the cluster's network."
- alert: OrcaRunsQueueing
  expr: sum(orca_sandbox_queue_depth{NAMESPACE}) > 0
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: Runs keep waiting for sandboxes. Raise sandboxes.warm, sandboxes.max or replicas.
- alert: OrcaRunsFailing
  expr: >-
    sum(rate(orca_runs_total{NAMESPACE,status=~"error|interrupted"}[10m]))
    / sum(rate(orca_runs_total{NAMESPACE}[10m])) > 0.2
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: More than a fifth of runs fail.
