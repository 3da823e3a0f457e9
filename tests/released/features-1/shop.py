"""A user's own functions. Their source text is part of stored keys, so never edit this file."""

from pathlib import Path

import townhall

BASKET = []


def stock(item: str) -> int:
    """Count the units of an item in the warehouse."""
    return {"tea": 12}.get(item, 0)


@townhall.tool(kind="pure")
async def price(item: str) -> float:
    """Look up the price of an item.

    Args:
        item: Its name in the catalogue.
    """
    return 3.5


@townhall.tool(max_output=100)
def opening_hours() -> str:
    """Say when the shop is open."""
    return "From nine to five."


@townhall.tool(kind="workspace")
def save_note(text: str, workspace: Path) -> None:
    """Save a note."""
    (workspace / "note.txt").write_text(text, "utf-8")


@townhall.tool(kind="stateful", reset=BASKET.clear)
def add_to_basket(item: str) -> int:
    """Put an item in the basket, and count what it holds."""
    BASKET.append(item)
    return len(BASKET)


@townhall.tool(kind="external")
def refund(item: str) -> str:
    """Pay the customer back for an item."""
    with Path("refunds.log").open("a", encoding="utf-8") as log:
        log.write(f"{item}\n")
    return f"Refunded {item}."


@townhall.tool(kind="pure")
def sold_out(item: str) -> str:
    """Order an item that is never there."""
    raise townhall.ToolError(f"There is no {item} left.")


def referee(messages):
    if len(messages) == 1:
        return townhall.Say("Heads or tails?", to="Player", options=["Heads", "Tails"])
    return townhall.Say(f"You called {messages[-1].text}.", final=True)


async def manager(messages, price):
    return f"Tea costs {await price(item='tea')}."


def greeter(messages):
    return "Welcome to the tea shop."


def last_name(messages, names):
    return names[-1] if len(messages) < 3 else None


def is_long(messages):
    return len(messages) > 3


def score_length(reply, task):
    return min(len(reply) / 100, 1)


def half_marks(task, answer):
    return 0.5


def next_steps(task, steps):
    return ["Boil.", "Pour."]


def step_value(task, steps):
    return steps.count("Boil.")


def never_solved(task, steps):
    return None


def unshared_first(post, reader):
    return -post.shares
