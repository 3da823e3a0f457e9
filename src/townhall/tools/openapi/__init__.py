"""An OpenAPI description, as a tool for each of its operations."""

from townhall.tools.openapi.calling import Service
from townhall.tools.openapi.reading import Description, read_description

__all__ = ["Description", "Service", "read_description"]
