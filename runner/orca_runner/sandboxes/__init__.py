"""Sandboxes: the pool, and the two backends that make them."""
