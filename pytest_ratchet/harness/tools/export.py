"""A tool's definition in the forms that model providers take."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from pytest_ratchet.errors import RatchetError
from pytest_ratchet.harness.arguments.names import exported

if TYPE_CHECKING:
    from pytest_ratchet.harness.tools.model import Tool

Format: TypeAlias = Literal["openai", "openai-responses", "anthropic"]


def export(tool: "Tool[..., Any]", format: Format) -> dict[str, Any]:
    """One item of a request's ``tools``. A name that providers forbid is respelt."""
    head = {"name": exported(tool.name), "description": tool.description}
    if format == "openai":
        return {"type": "function", "function": {**head, "parameters": tool.schema}}
    if format == "openai-responses":
        # This API is strict unless told otherwise, and then makes optional parameters required.
        return {"type": "function", **head, "parameters": tool.schema, "strict": False}
    if format == "anthropic":
        return {**head, "input_schema": tool.schema}
    raise RatchetError(f"{format!r} is not a format. Use one of: {', '.join(get_args(Format))}.")
