"""Short ways to write an OpenAPI document."""

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
JSON, FORM, MULTIPART = (
    "application/json",
    "application/x-www-form-urlencoded",
    "multipart/form-data",
)


def document(paths, schemas=None, version="3.0.3", **more):
    components = {"schemas": schemas or {}} | more.pop("components", {})
    info = {"title": "Test", "version": "1"}
    return {"openapi": version, "info": info, "paths": paths, "components": components} | more


def operation(name="op", parameters=(), body=None, returns=None, **more):
    node = {"operationId": name, "parameters": list(parameters)}
    content = {} if returns is None else {"content": {JSON: {"schema": returns}}}
    node["responses"] = {"200": {"description": "Done."} | content}
    return node | ({} if body is None else {"requestBody": body}) | more


def single(method="get", path="/things", schemas=None, version="3.0.3", **details):
    """A document with the one operation `op`."""
    return document({path: {method: operation(**details)}}, schemas, version)


def parameter(name, place="query", schema=TEXT, **more):
    return {"name": name, "in": place, "schema": schema, "required": place == "path"} | more


def body_of(schema, media=JSON, required=True, **more):
    return {"required": required, "content": {media: {"schema": schema} | more}}


def record(*required, **properties):
    return {"type": "object", "properties": properties} | (
        {"required": list(required)} if required else {}
    )


def list_of(items):
    return {"type": "array", "items": items}


def ref(name, kind="schemas"):
    return {"$ref": f"#/components/{kind}/{name}"}
