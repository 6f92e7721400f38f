"""orcactl: the client commands, the local stack, and the way into every server."""
