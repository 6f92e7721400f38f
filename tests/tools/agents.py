"""Having an agent call tools."""

from tests.support.model import script


def agent(api, *tools, **spec):
    return api.profile(tools=list(tools), **{"workerMode": "static"} | spec)


def outputs(api, profile, *steps, session=None, **fields):
    """Of a run that went on to its answer, whatever its tools did."""
    run = api.run(profile, script(*steps), session, **fields)
    assert run.answer
    return run.outputs


def scoped_session(fleet, api, profile, scope):
    """A session as a public conversation gets it."""
    order = {"tenant": api.read("/api/whoami")["tenantId"], "profile": api.read(f"/api/profiles/{profile}")}
    created = fleet.http(fleet.runners[0].url).post("/runner/sessions", json=order | {"scope": scope})
    return created.headers["X-Session-Id"]
