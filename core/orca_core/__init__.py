"""What the components share: wire types, settings and the store."""
