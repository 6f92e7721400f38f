# The dashboard's panels, three to a row. Each query has its legend as its key.
- title: Runs ended
  unit: ops
  queries: {"{{status}}": "sum by (status) (rate(orca_runs_total{NAMESPACE}[5m]))"}
- title: Time to first token
  unit: s
  queries:
    median: histogram_quantile(0.5, sum by (le) (rate(orca_first_token_seconds_bucket{NAMESPACE}[5m])))
    99th percentile: histogram_quantile(0.99, sum by (le) (rate(orca_first_token_seconds_bucket{NAMESPACE}[5m])))
- title: Submissions
  unit: ops
  queries: {"{{code}}": "sum by (code) (rate(orca_submissions_total{NAMESPACE}[5m]))"}
- title: Work in hand
  unit: short
  queries:
    runs: sum(orca_live_runs{NAMESPACE})
    sessions: sum(orca_resident_sessions{NAMESPACE})
    streams: sum(orca_open_streams{NAMESPACE})
- title: Sandboxes
  unit: short
  queries:
    "{{state}}": sum by (state) (orca_sandboxes{NAMESPACE})
    runs waiting: sum(orca_sandbox_queue_depth{NAMESPACE})
- title: Sandbox starts and failures
  unit: ops
  queries:
    "{{start}}": sum by (start) (rate(orca_sandbox_claims_total{NAMESPACE}[5m]))
    "{{reason}}": sum by (reason) (rate(orca_operator_sandbox_failures_total{NAMESPACE}[5m]))
- title: Tokens
  unit: ops
  queries: {"{{provider}} {{kind}}": "sum by (provider, kind) (rate(orca_tokens_total{NAMESPACE}[5m]))"}
- title: Model errors
  unit: ops
  queries: {"{{provider}}": "sum by (provider) (rate(orca_model_errors_total{NAMESPACE}[5m]))"}
- title: Tool calls
  unit: ops
  queries: {"{{outcome}}": "sum by (outcome) (rate(orca_tool_calls_total{NAMESPACE}[5m]))"}
- title: Runner pods
  unit: short
  queries: {"{{runner}} {{state}}": "max by (runner, state) (orca_operator_runner_pods{NAMESPACE})"}
- title: Database commits
  unit: s
  queries:
    99th percentile: histogram_quantile(0.99, sum by (le) (rate(orca_commit_duration_seconds_bucket{NAMESPACE}[5m])))
- title: Reconciles
  unit: ops
  queries: {"{{kind}} {{outcome}}": "sum by (kind, outcome) (rate(orca_operator_reconciles_total{NAMESPACE}[5m]))"}
