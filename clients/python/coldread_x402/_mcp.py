"""A 402 that comes as an MCP tool's result has no URL of its own."""

import inspect
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from x402.schemas import PaymentRequiredV1

from ._payment import Payment
from ._purchase import Offer, Source
from ._steps import Steps, run_async, run_sync

McpClient = TypeVar("McpClient")


@dataclass
class ToolCall:
    source: Source
    payment: Payment | None = None


# The tool call that is running.
tool_call: ContextVar[ToolCall | None] = ContextVar("coldread_tool_call", default=None)


def watch_mcp(mcp_client: McpClient, server_url: str) -> McpClient:
    """Tells the guard which server an x402 MCP client calls, and how each paid call ended."""
    client: Any = mcp_client
    call_tool = client.call_tool
    run = run_async if inspect.iscoroutinefunction(call_tool) else run_sync

    def watched(name: str, *args: object, **named: object) -> Steps[object]:
        call = ToolCall(Source(f"{server_url}#{quote(name, safe='')}"))
        token = tool_call.set(call)
        result = None
        try:
            result = yield call_tool(name, *args, **named)
        finally:
            tool_call.reset(token)
            if call.payment:
                is_delivered = result is not None and not result.is_error
                call.payment.ended(is_delivered, getattr(result, "payment_response", None))
        if call.payment:
            yield from call.payment.wait_for_reports()
        return result

    client.call_tool = lambda *args, **named: run(watched(*args, **named))
    return mcp_client


def stated_tool_url(offer: Offer) -> str | None:
    """The name that official MCP servers give a paid tool: `mcp://tool/NAME`. It claims no host."""
    if isinstance(offer, PaymentRequiredV1):
        stated = offer.accepts[0].resource if offer.accepts else ""
    else:
        stated = offer.resource.url if offer.resource else ""
    return stated if stated.startswith("mcp://tool/") else None
