"""The runner: owns sessions and their runs, and holds every secret that they need."""
