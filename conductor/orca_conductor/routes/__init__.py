"""The public routes, one module a topic. Every module here must have a `router`."""
