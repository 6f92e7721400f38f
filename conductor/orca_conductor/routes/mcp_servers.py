import aiohttp
from fastapi import Response
from pydantic import Field

from orca_conductor.conductor import Conductor
from orca_conductor.routing import Anyone, Hub, Paging, TenantAdmin, api_router, counted
from orca_core import placement
from orca_core.catalog import TEST_PATH, Address, CatalogEntry, Finding, Trial
from orca_core.errors import Invalid, Misdirected, Unavailable
from orca_core.profiles import CATALOG_PREFIX, Url
from orca_core.store import catalog
from orca_core.wire import Name

router = api_router("mcp-servers")
_TEST_SECONDS = 30


class EntryUpdate(CatalogEntry):
    name: Name | None = None  # type: ignore[assignment]
    """If given, the name in the path."""


class ServerToTest(EntryUpdate):
    url: Url | None = None  # type: ignore[assignment]
    """Omitted, the catalog's entry that `ref` or `name` names is tested."""
    ref: str | None = Field(None, pattern=r"^catalog://.+$", max_length=300)


@router.get("/mcp-servers")
async def list_mcp_servers(hub: Hub, caller: Anyone, page: Paging, response: Response) -> list[CatalogEntry]:
    return counted(response, await hub.store.read(catalog.listing, caller.tenant, page))


@router.post("/mcp-servers", status_code=201)
async def create_mcp_server(entry: CatalogEntry, hub: Hub, caller: TenantAdmin) -> CatalogEntry:
    await hub.store.write(catalog.create, caller, entry)
    return entry


@router.post("/mcp-servers/test")
async def test_mcp_server(body: ServerToTest, hub: Hub, caller: Anyone) -> Finding:
    """A runner connects and lists the server's tools. Testing a server that is not in the catalog needs an admin."""
    name = body.ref.removeprefix(CATALOG_PREFIX) if body.ref else body.name
    if body.url and not body.ref:
        caller.require("admin", "testing a server that is not in the catalog")
        server: Address = body
    elif name and not (body.url or body.headers):
        server = await hub.store.peek(catalog.get, caller.tenant, name)
    else:
        raise Invalid("give either url (with headers, if any), or the name of an entry of the catalog")
    address = Address(transport=server.transport, url=server.url, headers=server.headers)
    return await _test(hub, Trial(tenant=caller.tenant, address=address))


@router.get("/mcp-servers/{name}")
async def get_mcp_server(name: str, hub: Hub, caller: Anyone) -> CatalogEntry:
    return await hub.store.peek(catalog.get, caller.tenant, name)


@router.put("/mcp-servers/{name}")
async def replace_mcp_server(name: Name, body: EntryUpdate, hub: Hub, caller: TenantAdmin) -> CatalogEntry:
    """Live sessions use the new entry from their next run."""
    if body.name not in (None, name):
        raise Invalid(f"the body names MCP server {body.name!r}, but the path names {name!r}")
    entry = CatalogEntry.model_validate(body.to_wire() | {"name": name})
    await hub.store.write(catalog.replace, caller, entry)
    return entry


@router.delete("/mcp-servers/{name}", status_code=204)
async def delete_mcp_server(name: str, hub: Hub, caller: TenantAdmin) -> None:
    await hub.store.write(catalog.delete, caller, name)


async def _test(hub: Conductor, trial: Trial) -> Finding:
    """Runners differ in their variables and allowed hosts, so one of each Runner is asked until one succeeds."""
    asked, finding = [], None
    for runner in list(hub.members.runners.values()):
        if runner.state != "live" or not runner.info or (policy := runner.info.offer.policy) in asked:
            continue
        if policy.allowed_tenants is None or placement.matches(trial.tenant, policy.allowed_tenants):
            try:
                finding = Finding.model_validate(await runner.ask("POST", TEST_PATH, trial, _TEST_SECONDS))
            except Misdirected, aiohttp.ClientError, TimeoutError:
                continue
            if finding.ok:
                break
            asked.append(policy)
    if finding is None:
        raise Unavailable(f"no runner that serves tenant {trial.tenant} is live, so none can test the server")
    return finding
