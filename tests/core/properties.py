from hypothesis import HealthCheck, settings


def seeded(examples=200, **more):
    """The same examples on every run, with no deadline for a busy machine to miss."""
    return settings(
        max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck, **more
    )
