"""Who is calling: the admin, or a tenant's key with a role."""

import hmac
import re
import time
from typing import get_args

from orca_conductor.recent import Recent
from orca_core.errors import Forbidden, Invalid, Unauthorized
from orca_core.settings import ConductorSettings
from orca_core.store import keys, tenants
from orca_core.store.audit import Actor
from orca_core.store.database import Database
from orca_core.store.sql import Row
from orca_core.store.tenants import Tenant
from orca_core.web import same_token
from orca_core.wire import DEFAULT_TENANT, TENANT_PATTERN, Role

ADMIN = "admin"
_ROLES: tuple[Role, ...] = get_args(Role)
# How stale a key's revocation or a tenant's limits may be on another replica.
_FRESH_SECONDS = 2


class Caller(Actor):
    """Its name is its key's id, or `admin`."""

    role: Role

    @property
    def is_admin_key(self) -> bool:
        return self.name == ADMIN

    def require(self, role: Role, to: str = "this") -> None:
        if _ROLES.index(self.role) < _ROLES.index(role):
            raise Forbidden(f"{to} needs a key with the role {role}, and this key's is {self.role}")


class Auth:
    def __init__(self, settings: ConductorSettings, store: Database) -> None:
        self._admin_key = settings.api_key.get_secret_value()
        self._hash_key = settings.hash_key.get_secret_value().encode()
        self._keys = Recent[Row | None](lambda digest: store.peek(keys.by_hash, digest), _FRESH_SECONDS)
        self._tenants = Recent[Tenant](lambda name: store.peek(tenants.get, name), _FRESH_SECONDS)

    def digest(self, token: str) -> str:
        return hmac.digest(self._hash_key, token.encode(), "sha256").hex()

    def refresh(self) -> None:
        """Makes a change that this replica has just stored count here at once."""
        self._keys.clear()
        self._tenants.clear()

    async def caller(self, token: str, chosen_tenant: str | None) -> Caller:
        if same_token(token, self._admin_key):
            if chosen_tenant and not re.fullmatch(TENANT_PATTERN, chosen_tenant):
                raise Invalid("X-Tenant-ID must be a namespace's name: lower-case letters, digits and hyphens")
            return Caller(tenant=chosen_tenant or DEFAULT_TENANT, name=ADMIN, role="owner")
        if not token:
            raise Unauthorized("send an API key as `Authorization: Bearer KEY`")
        key = await self._keys.get(self.digest(token))
        if key is None:
            raise Unauthorized("the API key is not known")
        if key.revoked_at or (key.expires_at and key.expires_at < time.time()):
            raise Unauthorized(f"the API key {'was revoked' if key.revoked_at else 'has expired'}")
        if chosen_tenant and chosen_tenant != key.tenant:
            raise Forbidden("only the admin key may pick a tenant with X-Tenant-ID")
        await self.open_tenant(key.tenant)
        return Caller(tenant=key.tenant, name=key.id, role=key.role)

    async def open_tenant(self, name: str) -> Tenant:
        tenant = await self._tenants.get(name)
        if tenant.held:
            raise Forbidden(held_message(name))
        return tenant


def held_message(tenant: str) -> str:
    return (
        f"tenant {tenant} holds the data of an earlier namespace of that name: an admin must "
        f"keep it (POST /api/tenants/{tenant}/adopt) or purge it (DELETE /api/tenants/{tenant})"
    )
