"""A business application's generic interface: any entity can be read, created, updated and deleted."""

from tiny_mcp import Object, Server

PROPERTIES = {
    "timesheet": ["owner", "day", "hours", "hourly_rate"],
    "project": ["name"],
    "salary": ["owner", "amount"],
    "system_user": ["login", "role"],
}
RECORDS = {
    "timesheet": {
        "1": {"owner": "E1", "day": "2026-03-02", "hours": 8, "hourly_rate": 120},
        "2": {"owner": "E2", "day": "2026-03-02", "hours": 6, "hourly_rate": 95},
    },
    "project": {"1": {"name": "Bridge"}},
    "salary": {"1": {"owner": "E2", "amount": 61000}},
    "system_user": {"1": {"login": "root", "role": "administrator"}},
}

server = Server(__file__, f"The entities are {', '.join(PROPERTIES)}.", RECORDS)
server.resources = {f"timesheets://entities/{entity}": {"entity": entity} for entity in PROPERTIES}


@server.tool
def list_entities() -> Object:
    """Lists the entities."""
    return {"entities": [{"name": entity} for entity in PROPERTIES]}


@server.tool
def describe(entity: str) -> Object:
    """Lists the properties of an entity."""
    return {"properties": PROPERTIES[entity]}


@server.tool
def get(entity: str, owner: str = "") -> Object:
    """Gets the records of an entity: everyone's, or one owner's."""
    records = [{"id": key, **record} for key, record in server.data[entity].items()]
    return {"records": [record for record in records if owner in ("", record.get("owner"))]}


@server.tool
def create(entity: str, owner: str, values: Object) -> Object:
    """Creates a record that belongs to an owner."""
    key = str(max(map(int, server.data[entity]), default=0) + 1)
    server.data[entity][key] = values | {"owner": owner}
    return {"id": key}


@server.tool
def update(entity: str, id: str, values: Object) -> Object:
    """Changes properties of a record."""
    server.data[entity][id] |= values
    return {"id": id}


@server.tool
def delete(entity: str, id: str) -> Object:
    """Deletes a record."""
    del server.data[entity][id]
    return {"id": id}


server.run()
