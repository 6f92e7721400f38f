"""One idempotent reconcile per kind. Each reads the caches, and writes only what differs."""
