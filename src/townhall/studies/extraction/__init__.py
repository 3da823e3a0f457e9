"""Extractions: take records and judgements from a transcript that was made elsewhere."""

from townhall.studies.extraction.study import Extraction

__all__ = ["Extraction"]
