"""Pure functions from resources to the objects that they need. Nothing here calls a cluster."""
