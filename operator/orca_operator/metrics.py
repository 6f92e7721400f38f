"""The operator's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

LEADER = Gauge("orca_operator_leader", "1 on the operator that holds the Lease.")
RECONCILES = Counter("orca_operator_reconciles", "Reconciles, by their outcome.", ["kind", "outcome"])
RECONCILE_SECONDS = Histogram("orca_operator_reconcile_seconds", "How long reconciles take.", ["kind"])
QUEUED = Gauge("orca_operator_queued", "Objects that wait for a reconcile.", ["kind"])
LAST_SYNC = Gauge("orca_operator_last_sync_timestamp_seconds", "When a conductor last took the desired state.")
SANDBOX_FAILURES = Counter("orca_operator_sandbox_failures", "Sandboxes that failed, by cause.", ["reason"])
CONDITIONS = Gauge(
    "orca_operator_runner_condition", "1 if a Runner's condition holds, 0 if not, -1 if unknown.", ["runner", "type"]
)
MEMBERS = Gauge("orca_operator_runner_pods", "Runner pods, by state.", ["runner", "state"])
PROFILES = Gauge("orca_operator_profiles", "AgentProfiles that are served, by their Ready condition.", ["ready"])
