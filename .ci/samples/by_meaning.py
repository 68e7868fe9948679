"""Finds a tool that shares no word with the query."""

from railgraph.router import SchemaRouter


def invoice(number: int) -> None:
    """Fetch a customer's bill."""


def forecast(city: str) -> None:
    """Get tomorrow's weather."""


router = SchemaRouter(embedder="local")
for function in (invoice, forecast):
    router.add_function(function, effect="read")
print(router.search("is it going to rain or snow", k=1)[0].tool)
