"""The model gateway: the only way from a worker to a model provider."""
