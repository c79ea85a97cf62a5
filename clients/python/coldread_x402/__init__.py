"""Asks a coldread box before the official x402 client signs a payment."""

from ._guard import guard
from ._mcp import watch_mcp
from ._types import Decision, Policy

__all__ = ["Decision", "Policy", "guard", "watch_mcp"]
