"""The worker: runs an agent loop for a runner, in a sandbox or as a shared sidecar."""
