"""The same program as buyer.mjs, with the official Python clients."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any

import requests
from coldread_x402 import guard, watch_mcp
from eth_account import Account
from x402 import x402Client, x402ClientSync
from x402.http.clients import x402_requests, x402HttpxClient
from x402.mcp.client import x402MCPClientSync, x402MCPSession
from x402.mcp.client_async import x402MCPClient
from x402.mechanisms.evm import EthAccountSigner
from x402.mechanisms.evm.batch_settlement.client import (
    BatchSettlementEvmScheme,
    BatchSettlementEvmSchemeOptions,
)
from x402.mechanisms.evm.exact import register_exact_evm_client
from x402.mechanisms.evm.upto.client import UptoEvmScheme

Order = dict[str, Any]
# Buys one URL, and gives the HTTP status.
Buy = Callable[[str], Awaitable[int]]

SYNC_STYLES = ("requests", "python-mcp-sync")


class CountingSigner(EthAccountSigner):
    def __init__(self, key: str) -> None:
        super().__init__(Account.from_key(key))
        self.signatures: list[bytes] = []

    def sign_typed_data(self, *args: Any, **named: Any) -> bytes:
        signature = super().sign_typed_data(*args, **named)
        self.signatures.append(signature)
        return signature


def guarded_client(order: Order, signer: CountingSigner) -> Any:
    is_sync = order["style"] in SYNC_STYLES
    deposits = order.get("deposits")

    def deposit_strategy(_: object) -> str | None:
        if not deposits:
            return None
        return str(deposits.pop(0) if len(deposits) > 1 else deposits[0])

    def on_ask(*_: object) -> Any:
        if "meanwhile" in order:
            headers = {"authorization": f"Bearer {order['token']}"}
            url = f"{order['box']}/v1/decide"
            requests.post(url, json=order["meanwhile"], headers=headers, timeout=60)
        return order["consent"] if is_sync else asyncio.sleep(0, order["consent"])

    client: Any = x402ClientSync() if is_sync else x402Client()
    register_exact_evm_client(client, signer)
    client.register("eip155:*", UptoEvmScheme(signer))
    channels = BatchSettlementEvmSchemeOptions(deposit_strategy=deposit_strategy)
    client.register("eip155:*", BatchSettlementEvmScheme(signer, channels))
    if order.get("any_asset"):
        client.set_spend_controls(False)
    if order.get("unguarded"):
        return client
    return guard(
        client,
        box=order["box"],
        token=order.get("token"),
        payer=signer.address,
        policy=order.get("policy"),
        on_ask=on_ask if "consent" in order else None,
        fail_open=order.get("fail_open", False),
        timeout=order.get("timeout", 60),
    )


def over_requests(client: Any) -> Buy:
    session = x402_requests(client)
    return lambda url: asyncio.to_thread(lambda: session.get(url).status_code)


def over_httpx(client: Any) -> Buy:
    session = x402HttpxClient(client, timeout=120, follow_redirects=True, trust_env=False)

    async def buy(url: str) -> int:
        return (await session.get(url)).status_code

    return buy


def over_mcp_session(client: Any) -> Buy:
    # Imported here, since that takes a second and most orders do not need it.
    from mcp import ClientSession
    from mcp.client.streamable_http import streamable_http_client

    async def buy(url: str) -> int:
        async with streamable_http_client(url) as (read, write, _):
            async with ClientSession(read, write) as sdk:
                session = x402MCPSession(sdk, client)
                await session.initialize()
                # Caught here, or the SDK would hide the error's text in an exception group.
                [result] = await asyncio.gather(session.call_tool("search"), return_exceptions=True)
        if isinstance(result, BaseException):
            raise result
        return mcp_status(result)

    return buy


def over_mcp_client(client: Any) -> Buy:
    async def buy(url: str) -> int:
        sdk = SimpleNamespace(call_tool=lambda call, **_: asyncio.to_thread(call_tool, url, call))
        mcp = watch_mcp(x402MCPClient(sdk, client), url)
        return mcp_status(await mcp.call_tool("search", {}))

    return buy


def over_mcp_client_sync(client: Any) -> Buy:
    def buy(url: str) -> int:
        sdk = SimpleNamespace(call_tool=lambda call, **_: call_tool(url, call))
        return mcp_status(watch_mcp(x402MCPClientSync(sdk, client), url).call_tool("search"))

    return lambda url: asyncio.to_thread(buy, url)


def call_tool(url: str, params: dict[str, Any]) -> SimpleNamespace:
    """Those two clients take an adapter of this shape, and not the MCP SDK's session."""
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return SimpleNamespace(**requests.post(url, json=call).json()["result"])


def mcp_status(result: Any) -> int:
    return 200 if result.payment_made and not result.is_error else 500


STYLES = {
    "requests": over_requests,
    "httpx": over_httpx,
    "python-mcp-session": over_mcp_session,
    "python-mcp-watched": over_mcp_client,
    "python-mcp-sync": over_mcp_client_sync,
}


async def run(order: Order) -> list[dict[str, object]]:
    signer = CountingSigner(order["key"])
    buy_once = STYLES[order["style"]](guarded_client(order, signer))

    async def buy(url: str) -> str:
        try:
            return str(await buy_once(url))
        except Exception as error:
            if not order.get("waits_for_box") or "gave no decision" not in str(error):
                return str(error)
        await asyncio.sleep(0.1)
        return await buy(url)

    rounds = []
    for urls in order["rounds"]:
        signer.signatures.clear()
        outcomes = await asyncio.gather(*map(buy, urls))
        rounds.append({"signatures": len(signer.signatures), "outcomes": outcomes})
    return rounds


print(json.dumps([asyncio.run(run(order)) for order in json.load(sys.stdin)]))
