"""Datasets: varied people write records of a stated shape."""

from pathlib import Path

from townhall.engine.kinds import Kind, register
from townhall.studies.dataset.report import DatasetReport
from townhall.studies.dataset.study import Dataset

__all__ = ["Dataset"]

register(
    Kind(
        "dataset",
        study=Dataset,
        report=DatasetReport,
        templates=Path(__file__).with_name("templates"),
    )
)
