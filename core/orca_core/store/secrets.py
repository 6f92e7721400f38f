"""Tenants' secrets, encrypted at rest."""

import base64
import hashlib
import time
from collections.abc import Iterable, Sequence

import sqlalchemy as sa
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from sqlalchemy import Connection

from orca_core.codec import timestamp
from orca_core.errors import Conflict, Invalid, NotFound
from orca_core.fleet import DeclaredSecret
from orca_core.store import audit, sql
from orca_core.store.audit import Actor
from orca_core.store.schema import secrets
from orca_core.store.statements import upsert
from orca_core.wire import Wire

_PUT = upsert(secrets, lambda new: {name: new[name] for name in ("ciphertext", "description", "updated_at")})


class Secret(Wire):
    name: str
    algorithm: str = "fernet"
    description: str | None = None
    created_at: str
    updated_at: str


class Cipher:
    """The first key encrypts, and every key decrypts."""

    def __init__(self, keys: Sequence[str]) -> None:
        fernets = [Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest())) for key in keys]
        self.current = fernets[0]
        self.all = MultiFernet(fernets)


def reveal(connection: Connection, cipher: Cipher, tenant: str, name: str) -> str:
    try:
        return cipher.all.decrypt(_find(connection, tenant, name).ciphertext).decode()
    except InvalidToken:
        raise Invalid(f"secret {name!r} was encrypted under a key that ORCA_ENCRYPTION_KEYS no longer has") from None


def listing(connection: Connection, tenant: str, page: sql.Page) -> tuple[list[Secret], int]:
    rows, total = sql.paged(connection, secrets.select().filter_by(tenant=tenant).order_by(secrets.c.name), page)
    return [_public(row) for row in rows], total


def create(
    connection: Connection, cipher: Cipher, actor: Actor, name: str, value: str, description: str | None
) -> Secret:
    if not sql.insert_new(connection, secrets, **_row(cipher, actor.tenant, name, value, description, "api")):
        raise Conflict(f"secret {name!r} already exists")
    audit.record(connection, actor, "secret.create", name)
    return _public(_find(connection, actor.tenant, name))


def replace(
    connection: Connection, cipher: Cipher, actor: Actor, name: str, value: str, description: str | None
) -> Secret:
    old = _editable(connection, actor.tenant, name)
    _PUT.write(connection, [_row(cipher, actor.tenant, name, value, description or old.description, "api")])
    audit.record(connection, actor, "secret.update", name)
    return _public(_find(connection, actor.tenant, name))


def delete(connection: Connection, actor: Actor, name: str) -> None:
    _editable(connection, actor.tenant, name)
    _delete(connection, actor, name)


def declare(connection: Connection, cipher: Cipher, wanted: Iterable[DeclaredSecret]) -> None:
    """Makes the secrets that come from Kubernetes be `wanted`. One made over REST keeps its name."""
    stored = {(row.tenant, row.name): row for row in connection.execute(secrets.select())}
    for secret in wanted:
        old = stored.pop((secret.tenant, secret.name), None)
        if old is None or (old.source == "resource" and _opened(cipher.current, old) != secret.value):
            _PUT.write(connection, [_row(cipher, secret.tenant, secret.name, secret.value, None, "resource")])
            action = "secret.update" if old else "secret.create"
            audit.record(connection, Actor(tenant=secret.tenant, name="operator"), action, secret.name)
    for old in stored.values():
        if old.source == "resource":
            _delete(connection, Actor(tenant=old.tenant, name="operator"), old.name)


def names(connection: Connection) -> set[tuple[str, str]]:
    return {(row.tenant, row.name) for row in connection.execute(sa.select(secrets.c.tenant, secrets.c.name))}


def rotate(connection: Connection, cipher: Cipher) -> list[str]:
    """Encrypts every secret under the first key, and names those that no key opens."""
    unreadable = []
    for row in connection.execute(secrets.select().with_for_update()).all():
        if _opened(cipher.all, row) is None:
            unreadable.append(f"{row.tenant}/{row.name}")
        elif _opened(cipher.current, row) is None:
            named = secrets.update().filter_by(tenant=row.tenant, name=row.name)
            connection.execute(named.values(ciphertext=cipher.all.rotate(row.ciphertext)))
    return unreadable


def _opened(keys: Fernet | MultiFernet, row: sql.Row) -> str | None:
    try:
        return keys.decrypt(row.ciphertext).decode()
    except InvalidToken:
        return None


def _row(cipher: Cipher, tenant: str, name: str, value: str, description: str | None, source: str) -> dict[str, object]:
    times: dict[str, object] = dict.fromkeys(("created_at", "updated_at"), time.time())
    ciphertext = cipher.current.encrypt(value.encode())
    return times | {
        "tenant": tenant,
        "name": name,
        "ciphertext": ciphertext,
        "description": description,
        "source": source,
    }


def _find(connection: Connection, tenant: str, name: str) -> sql.Row:
    row = connection.execute(sa.select(secrets).filter_by(tenant=tenant, name=name)).first()
    if row is None:
        raise NotFound(f"no secret {name!r}: create it with POST /api/secrets")
    return row


def _editable(connection: Connection, tenant: str, name: str) -> sql.Row:
    row = _find(connection, tenant, name)
    if row.source == "resource":
        raise Conflict(f"secret {name!r} comes from a Kubernetes Secret in namespace {tenant}: change that instead")
    return row


def _delete(connection: Connection, actor: Actor, name: str) -> None:
    connection.execute(secrets.delete().filter_by(tenant=actor.tenant, name=name))
    audit.record(connection, actor, "secret.delete", name)


def _public(row: sql.Row) -> Secret:
    return Secret(
        name=row.name,
        description=row.description,
        created_at=timestamp(row.created_at),
        updated_at=timestamp(row.updated_at),
    )
