"""Handing a caller's key to a browser through a link that works once.

The browser gets the maker's own key, so it has the maker's role and loses it when that key is revoked or expires.
"""

from orca_conductor.auth import Caller
from orca_conductor.conductor import Conductor
from orca_core import ids
from orca_core.errors import Unauthorized
from orca_core.store import sign_in_links as stored
from orca_core.store.secrets import Cipher
from orca_core.wire import Wire


class SignInLink(Wire):
    path: str
    """Put the conductor's public URL before it. The code is in the fragment, which browsers do not send."""


class Credentials(Wire):
    key: str
    tenant_id: str


async def make_link(hub: Conductor, caller: Caller, key: str) -> SignInLink:
    code = ids.new_token()
    await hub.store.write(stored.create, caller, _digest(hub, code), _seal(hub, code).current.encrypt(key.encode()))
    return SignInLink(path=f"/#/sign-in/{code}")


async def redeem(hub: Conductor, code: str) -> Credentials:
    link = await hub.store.write(stored.take, _digest(hub, code))
    if link is None:
        raise Unauthorized(
            f"this sign-in link has been used, or is over {stored.LIFETIME_MINUTES} minutes old: "
            "make another, or sign in with a key"
        )
    key = _seal(hub, code).current.decrypt(link.sealed_key).decode()
    return Credentials(key=key, tenant_id=(await hub.auth.caller(key, link.tenant)).tenant)


def _digest(hub: Conductor, code: str) -> str:
    return hub.auth.digest(f"link:{code}")


def _seal(hub: Conductor, code: str) -> Cipher:
    """Opening it takes both the code and the conductors' hash key, and a backup of the database has neither."""
    return Cipher([hub.auth.digest(f"seal:{code}")])
