"""A study that is written in Python, with objects that a journal cannot keep."""

import functools

import pydantic

import townhall


class Order(pydantic.BaseModel):
    """What the customer wants."""

    item: str
    number: int = pydantic.Field(ge=1, le=9, description="How many")


def address(book: dict[str, str], name: str) -> str:
    """Look up where a customer lives."""
    return book.get(name, "Unknown.")


clerk = townhall.Assistant(
    name="Clerk", tools=[functools.partial(address, {"Ana": "Mill Lane"})], result=Order
)
study = townhall.Team(agents=[clerk], task="Take an order.", until=lambda messages: False)
