"""What the results and errors of an MCP tool call mean, on either side."""

from collections.abc import Mapping
from typing import Any

from mcp import MCPError, types
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from pydantic import ValidationError

from pytest_ratchet.harness import current_call
from pytest_ratchet.integrations.attached.calls import Declined, Paused
from pytest_ratchet.integrations.attached.seam import Seam
from pytest_ratchet.integrations.attached.values import Rich, decoded
from pytest_ratchet.trace import Category
from pytest_ratchet.trace.canonical import canonical
from pytest_ratchet.trace.text import as_text, plain

_NEVER_RAN = (
    *(types.PARSE_ERROR, types.INVALID_REQUEST, types.METHOD_NOT_FOUND, types.INVALID_PARAMS),
    *(types.HEADER_MISMATCH, types.MISSING_REQUIRED_CLIENT_CAPABILITY),
    types.UNSUPPORTED_PROTOCOL_VERSION,
)
_LOST = (types.CONNECTION_CLOSED, types.REQUEST_TIMEOUT)


def watch(server: MCPServer[Any]) -> None:
    """Keep the exception that the server is about to turn into text, for the call's step."""

    async def call_tool(*args: Any, **options: Any) -> Any:
        try:
            return await type(server).call_tool(server, *args, **options)
        except ToolError as error:
            if call := current_call():
                call.cause = error
            raise

    vars(server)["call_tool"] = call_tool


def error_result(message: str) -> dict[str, Any]:
    """A failed call, as it goes on the wire."""
    return _result(message) | {"isError": True}


def _result(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "resultType": "complete"}


class McpSeam(Seam):
    """One ``tools/call``. Its results are dicts, as on the wire."""

    output_schema: Mapping[str, Any] | None = None

    def record(self, result: Any) -> Any:
        """The data of a result that is only data, and else all its parts."""
        if not isinstance(result, dict):
            result = result.model_dump(by_alias=True, mode="json", exclude_none=True)
        if result.get("resultType") == "input_required":
            raise Paused(f"{self.tool.name} needs more input.", result)
        if result.get("isError"):
            raise self._failure(result)
        match result.get("content"):
            case [{"type": "text", "text": str(text), **others}] if not others:
                structured = result.get("structuredContent")
                for data in (decoded(text), text):
                    if structured in (None, data, {"result": data}):
                        return data
        return Rich({key: part for key, part in result.items() if key not in ("_meta", "isError")})

    def restore(self, value: Any) -> Any:
        """A result that fits the tool's output schema."""
        if isinstance(value, Rich):
            return dict(value)
        result, data = _result(as_text(data := canonical(value))), plain(data)
        if self.output_schema is None:
            return result
        wraps = list(self.output_schema.get("properties", ())) == ["result"]
        is_wrapped = isinstance(data, dict) and list(data) == ["result"]
        return result | {
            "structuredContent": {"result": data} if wraps and not is_wrapped else data
        }

    def explain(self, error: Exception) -> Exception:
        """A protocol error, by its code."""
        if not isinstance(error, MCPError):
            return error
        if error.code == types.URL_ELICITATION_REQUIRED:
            return Paused(f"{self.tool.name} needs more input.", error)
        if error.code in _NEVER_RAN:
            return Declined(error.message, error, Category.INVALID_PARAMS)
        if error.code in _LOST and self.tool.effect == "read":
            return Declined(error.message, error, Category.TIMEOUT)
        return self.failed(error.message, error)

    def report(self, message: str) -> Any:
        """A result that is flagged as an error."""
        return error_result(message)

    def _failure(self, result: dict[str, Any]) -> BaseException:
        text = "\n".join(block["text"] for block in result.get("content", ()) if "text" in block)
        error, self.call.cause = self.call.cause, None
        if not isinstance(error, ToolError):  # the flag alone does not say that nothing happened
            return self.failed(text, result)
        if isinstance(error, UnexpectedToolError):
            return error.__cause__ or error
        if isinstance(error.__cause__, ValidationError):
            return Declined("The arguments are not valid.", result, Category.INVALID_PARAMS)
        return self.declined(text, result, error)
