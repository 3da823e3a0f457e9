"""What only a town shows in the viewer: its map, and a resident's plans and opinions."""

from collections.abc import Sequence

from townhall.core.clock import Clock
from townhall.reporting.view import Json, Placed
from townhall.studies.town.events import DayPlanned, Moved, OpinionFormed, PlaceDefined


def map_of(names: Sequence[str], places: Sequence[PlaceDefined], moves: Sequence[Moved]) -> Json:
    """Return the town's places, and each resident's moves among them."""
    resident_numbers = {name: number for number, name in enumerate(names)}
    place_numbers = {place.name: number for number, place in enumerate(places)}
    routes: list[list[object]] = [[] for _ in resident_numbers]
    for move in moves:
        step = move.time, move.stay.start, place_numbers[move.stay.place], move.stay.doing
        routes[resident_numbers[move.person]].append(step)
    drawn = [
        {
            "name": place.name,
            "at": place.at,
            "public": place.is_public,
            "building": bool(place.works),
            "lives": [resident_numbers[name] for name in place.lives],
        }
        for place in places
    ]
    return {"places": drawn, "moves": routes}


def plans_and_opinions(events: Sequence[Placed], clock: Clock) -> Json:
    """Return what a resident planned, did and thought of others. `from` is each event's place."""
    plans, doings, opinions = list[Json](), list[Json](), list[Json]()
    for place, event in events:
        if isinstance(event, DayPlanned):
            stays = [(clock.format(stay.start), stay.place, stay.doing) for stay in event.stays]
            plans.append({"from": place, "stays": stays})
        elif isinstance(event, Moved):
            text = f"{event.stay.doing} ({event.stay.place})"
            doings.append({"from": place, "time": event.time, "text": text})
        elif isinstance(event, OpinionFormed):
            opinions.append({"from": place, "of": event.other, "text": event.opinion})
    return {"plans": plans, "doings": doings, "opinions": opinions}
