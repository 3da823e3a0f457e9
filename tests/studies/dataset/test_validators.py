"""A class whose validators would not be run is refused, so no record can break them unseen."""

from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, field_validator

import townhall


class Decorated(BaseModel):
    code: str

    @field_validator("code")
    @classmethod
    def shout(cls, code):
        return code.upper()


class Annotations(BaseModel):
    code: Annotated[str, AfterValidator(str.upper)]


class Nested(BaseModel):
    parts: list[Decorated]


def dataset(fields):
    return townhall.Dataset(people=[{"age": 30}], task="A voucher.", fields=fields, records=1)


@pytest.mark.parametrize("fields", [Decorated, Annotations, Nested])
def test_a_class_with_validators_is_refused(fields):
    with pytest.raises(townhall.InputError, match="has validators"):
        dataset(fields)


def test_its_schema_is_taken():
    assert list(dataset(Decorated.model_json_schema()).fields) == ["code"]
