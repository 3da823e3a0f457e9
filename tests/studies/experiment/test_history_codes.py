"""A code for no result in a table of past tests is never learned from."""

from pathlib import Path

import pytest

import townhall
from townhall.studies.experiment.history import PastTests, read_history


def read_with(result):
    rows = [f"t{row // 2},Headline {row},{2 + row / 10}" for row in range(50)]
    rows.insert(1, f"t0,Another headline,{result}")
    Path("past.csv").write_text("\n".join(["test,headline,score", *rows]))
    return read_history(PastTests(file="past.csv"), [])


@pytest.mark.parametrize("code", ["-99", "-1", "999"])
def test_a_code_is_refused_with_its_row(code):
    with pytest.raises(townhall.InputError, match=f"row 3: score is {code}, which may be a code"):
        read_with(code)


@pytest.mark.parametrize("result", ["-99.0001", "-12", "0"])
def test_a_real_result_is_read(result):
    assert read_with(result)[0].arms[0].result == float(result)
