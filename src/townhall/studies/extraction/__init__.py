"""Extractions: take records and judgements from a transcript that was made elsewhere."""

from townhall.engine.kinds import Kind, register
from townhall.studies.extraction.report import ExtractionReport
from townhall.studies.extraction.study import Extraction

__all__ = ["Extraction"]

register(
    Kind(
        "extraction",
        study=Extraction,
        report=ExtractionReport,
    )
)
