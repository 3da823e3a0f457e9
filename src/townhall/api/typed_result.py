"""Rebuild an instance of the user's own class from the result that a journal holds as JSON."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from townhall.core.errors import InputError

ResultT = TypeVar("ResultT", bound=BaseModel)


def rebuild_result(
    result_type: type[ResultT], stored: Mapping[str, Any], inputs: Sequence[Mapping[str, Any]]
) -> ResultT:
    """Return the instance that was saved as `stored`.

    A class does not always read back what it writes: it may have a validator that changes a value,
    or another alias for output. So `inputs`, the values that the model gave, are tried first, and
    an instance is accepted only if it agrees with what was stored.
    """
    problem = ""
    for values in (*inputs, stored):
        try:
            instance = result_type.model_validate_json(json.dumps(values))
        except ValidationError as invalid:
            error = invalid.errors()[0]
            problem = f"{'.'.join(map(str, error['loc'])) or 'result'}: {error['msg']}"
            continue
        written = instance.model_dump(mode="json", by_alias=True)
        changed = [name for name in stored if written.get(name, stored[name]) != stored[name]]
        if not changed:
            return instance
        problem = f"it would change `{changed[0]}`"
    raise InputError(
        f"{result_type.__name__} cannot read the team's result ({problem}). Give the class that "
        "was the assistant's `result`, or read the JSON in `ended.result`."
    )
