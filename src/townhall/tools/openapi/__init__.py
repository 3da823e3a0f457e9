"""An OpenAPI description, as a tool for each of its operations."""

from townhall.tools.openapi.spec import OpenApiSpec

__all__ = ["OpenApiSpec"]
