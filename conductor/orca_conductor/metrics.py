"""The conductor's Prometheus metrics. No label takes a value that a tenant chooses."""

from prometheus_client import Counter, Gauge

SUBMISSIONS = Counter("orca_submissions", "Run submissions, by the HTTP status of their outcome", ["code"])
MEMBERS = Gauge("orca_members", "Runner pods as this conductor sees them", ["state"])
STREAMS = Gauge("orca_open_streams", "Event streams that this conductor is serving")
