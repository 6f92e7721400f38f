"""A typed client for the Orca Fleet API. `Client` blocks and `AsyncClient` awaits; they have the same methods."""

from orca_client.blocking import Client
from orca_client.client import Answer, AsyncClient, Listing, Run
from orca_client.errors import RunFailed, Unreachable
from orca_client.events import Event
from orca_core.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    OrcaError,
    Overloaded,
    TooLarge,
    Unauthorized,
    Unavailable,
)

__all__ = [
    "Answer",
    "AsyncClient",
    "Client",
    "Conflict",
    "Event",
    "Forbidden",
    "Invalid",
    "Listing",
    "NotFound",
    "OrcaError",
    "Overloaded",
    "Run",
    "RunFailed",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "Unreachable",
]
