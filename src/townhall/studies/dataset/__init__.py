"""Datasets: varied people write records of a stated shape."""

from townhall.studies.dataset.study import Dataset

__all__ = ["Dataset"]
