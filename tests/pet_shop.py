"""A router over a handful of functions that note each call."""

from typing import Literal

from pydantic import BaseModel, Field

from railgraph.router import ExecutionPolicy, SchemaRouter

WRITES = ExecutionPolicy(allow_writes=True)


class Owner(BaseModel):
    name: str
    email: str


class Pet(BaseModel):
    id: int
    name: str
    owner: Owner


def pet(number):
    return Pet(id=number, name="Rex", owner=Owner(name="Ann", email="ann@example.com"))


def shop(**options):
    """The router, and the list of the calls that were made."""
    router, made = SchemaRouter(**options), []

    def get_pet(pet_id: int) -> Pet:
        """Get a pet by its id."""
        made.append(("get_pet", pet_id))
        return pet(pet_id)

    def list_pets(limit: int = Field(2, ge=1)) -> list[Pet]:
        """List the pets in the shop."""
        made.append(("list_pets", limit))
        return [pet(number) for number in range(limit)]

    def add_pet(name: str, kind: Literal["cat", "dog"]) -> int:
        """Add a new pet to the shop."""
        made.append(("add_pet", name, kind))
        return 8

    def delete_pet(pet_id: int) -> str:
        """Delete a pet."""
        made.append(("delete_pet", pet_id))
        return "deleted"

    def get_weather(city: str, unit: Literal["celsius", "fahrenheit"] = "celsius") -> str:
        """Get the current weather in a city."""
        made.append(("get_weather", city, unit))
        return f"sunny in {city}"

    for read in (get_pet, list_pets, get_weather):
        router.add_function(read, effect="read")
    router.add_function(add_pet, effect="write")
    router.add_function(delete_pet, effect="destructive")
    return router, made


def schema(*required, **types):
    properties = {name: {"type": kind} for name, kind in types.items()}
    return {"type": "object", "properties": properties, "required": list(required)}
