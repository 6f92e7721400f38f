"""The OpenAPI description: FastAPI's own, with the keys, errors and headers that our routes really have."""

from typing import Any

import yaml
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel

from orca_conductor.routing import ROLE_NOTES, GuardedRoute, KeyedRoute
from orca_core.codec import Json, dumps, loads
from orca_core.wire import TENANT_PATTERN

_SUMMARY = "Run AI agents: profiles, sessions and runs, the chat gateway, and the OpenAI, MCP and A2A protocols."
_SCHEMES = {
    "apiKey": "The admin key, or a tenant's key from POST /api/api-keys. A viewer's key may only GET.",
    "chatKey": "A key from POST /api/profiles/{name}/keys, which opens that published agent only.",
}
_MEANINGS = {
    400: "The request is malformed, or asks for what cannot be done",
    401: "The key is missing, unknown, revoked or expired",
    403: "The key may not do this",
    404: "Something that the request names does not exist in this tenant",
    409: "The request conflicts with the present state",
    413: "The body is too large, or a quota is full",
    429: "Over a limit: try again after Retry-After",
    500: "A fault in the server",
    502: "The agent could not answer",
    503: "The store or the runners are unavailable: try again after Retry-After",
    504: "The agent is still answering",
}
_TENANT_HEADER = {
    "name": "X-Tenant-ID",
    "in": "header",
    "description": "For the admin key: the tenant to act in. Omitted, `default`.",
    "schema": {"type": "string", "pattern": TENANT_PATTERN},
}
_COUNT = {"schema": {"type": "integer"}}
_HEALTH = {
    "tags": ["fleet"],
    "summary": "Check health",
    "operationId": "check_health",
    "security": [],
    "responses": {"200": {"description": "`ok`", "content": {"text/plain": {"schema": {"type": "string"}}}}},
}


def as_yaml(app: FastAPI) -> bytes:
    # The trip through JSON parts shared objects, which YAML would write as anchors.
    return yaml.safe_dump(loads(dumps(describe(app))), sort_keys=False, allow_unicode=True, width=120).encode()


def describe(app: FastAPI) -> Json:
    document = get_openapi(title=app.title, version=app.version, summary=_SUMMARY, routes=app.routes)
    components, error_models = document["components"], set()
    for context in iter_route_contexts(app.routes):
        route = context.original_route
        for method, operation in document["paths"].get(context.path_format, {}).items():
            if method.upper() in (context.methods or ()):
                operation["operationId"] = context.name
                operation["responses"].pop("422", None)
                if isinstance(route, GuardedRoute):
                    _complete(operation, route, method)
                    error_models.add(route.error_model)
    document["paths"]["/healthz"] = {"get": _HEALTH}
    for name in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(name, None)
    for model in sorted(error_models, key=str):
        components["schemas"] |= _schemas(model)
    components["securitySchemes"] = {
        name: {"type": "http", "scheme": "bearer", "description": text} for name, text in _SCHEMES.items()
    }
    return document


def _complete(operation: Json, route: GuardedRoute, method: str) -> None:
    responses, parameters = operation["responses"], operation.setdefault("parameters", [])
    statuses = {400, 403, *route.failure_statuses, *(int(code) for code in responses if int(code) >= 400)}
    if operation.setdefault("security", [{route.security_scheme: []}]):
        statuses |= {401, 404} if route.param_convertors else {401}
    if "requestBody" in operation:
        statuses |= {404, 413}
    if isinstance(route, KeyedRoute):
        parameters.append(_TENANT_HEADER)
        statuses |= {409} if method != "get" else set()
        if notes := [ROLE_NOTES[one.call] for one in route.dependant.dependencies if one.call in ROLE_NOTES]:
            operation["description"] = f"{operation.get('description', '')} {notes[0]}".strip()
    if any(parameter["name"] == "offset" for parameter in parameters):
        responses["200"]["headers"] = {"X-Total-Count": _COUNT | {"description": "How many there are in all"}}
    body = {"application/json": {"schema": {"$ref": f"#/components/schemas/{route.error_model.__name__}"}}}
    for status in statuses:
        declared: dict[str, Any] = responses.get(str(status), {})
        if "content" not in declared:
            wait = {"headers": {"Retry-After": _COUNT | {"description": "Seconds"}}} if status in (429, 503) else {}
            responses[str(status)] = {"description": _MEANINGS[status], "content": body, **wait}
    operation["responses"] = dict(sorted(responses.items()))


def _schemas(model: type[BaseModel]) -> Json:
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    return {**schema.pop("$defs", {}), model.__name__: schema}
