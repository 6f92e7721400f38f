"""The runner's Prometheus metrics. No label takes a value that a tenant chooses."""

from prometheus_client import Counter, Gauge, Histogram

_FAST = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

RUNS = Counter("orca_runs", "Runs that ended", ["runtime", "status"])
RUN_SECONDS = Histogram("orca_run_duration_seconds", "Time from acceptance to the end", buckets=(*_FAST[4:], 300, 1800))
FIRST_TOKEN = Histogram("orca_first_token_seconds", "Time from acceptance to the first text", buckets=_FAST)
TOKENS = Counter("orca_tokens", "Tokens counted by the gateway", ["provider", "kind"])
MODEL_ERRORS = Counter("orca_model_errors", "Model calls that the provider refused or never answered", ["provider"])
TOOL_CALLS = Counter("orca_tool_calls", "Tool calls that ended", ["outcome"])
SANDBOX_CLAIMS = Counter("orca_sandbox_claims", "Sandboxes given to sessions", ["start"])
SANDBOX_FAILURES = Counter("orca_sandbox_failures", "Sandboxes that were lost or never became ready")
COMMIT_SECONDS = Histogram("orca_commit_duration_seconds", "Time of one group commit", buckets=_FAST)
LIVE_RUNS = Gauge("orca_live_runs", "Runs under way")
SESSIONS = Gauge("orca_resident_sessions", "Sessions that this runner holds")
SANDBOXES = Gauge("orca_sandboxes", "Sandboxes of this runner", ["state"])
SANDBOX_QUEUE = Gauge("orca_sandbox_queue_depth", "Runs waiting for a sandbox")
STORE_UP = Gauge("orca_store_up", "1 while the runner holds its lease and its commits succeed")
