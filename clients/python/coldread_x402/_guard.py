"""Attaches the guard to the official x402 client, sync or async."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Unpack, overload

from x402 import x402Client, x402ClientSync
from x402.http import x402HTTPClient, x402HTTPClientSync
from x402.schemas import (
    AbortResult,
    PaymentAbortedError,
    PaymentCreationContext,
    PaymentRequiredContext,
)

from ._box import Box
from ._call_stack import request_asked_for
from ._delivery import PaidRequests, ReportingHTTPClient, ReportingHTTPClientSync
from ._deposit import planned_deposit, signed_deposit
from ._ledger import Ledger
from ._mcp import stated_tool_url, tool_call
from ._payment import Payment
from ._purchase import Entry, Offer, Payload, Source, describe_purchase
from ._steps import Steps, run_async, run_sync
from ._types import Options

UNKNOWN_SOURCE = (
    "coldread cannot tell which URL gave this 402. Give the HTTP client what guard() returned, "
    "set request_url, or for an MCP client call watch_mcp()"
)

# The latest 402 over HTTP. A 402 is read and paid on one thread, or in one task.
_latest_402: ContextVar[PaymentRequiredContext | None] = ContextVar("coldread_402", default=None)


@overload
def guard(client: x402Client, **options: Unpack[Options]) -> x402HTTPClient: ...
@overload
def guard(client: x402ClientSync, **options: Unpack[Options]) -> x402HTTPClientSync: ...
def guard(
    client: x402Client | x402ClientSync, **options: Unpack[Options]
) -> x402HTTPClient | x402HTTPClientSync:
    """Makes `client` ask coldread before it signs.

    Give the result to `x402HttpxClient`, `x402_requests` or an MCP client. The README lists the
    options.
    """
    if unknown := options.keys() - Options.__optional_keys__:
        raise TypeError(f"coldread: guard() has no option {', '.join(sorted(unknown))}")
    policy = options.get("policy") or {}
    if policy.get("maxDailyUsd") is not None and not options.get("payer"):
        raise ValueError("coldread: maxDailyUsd needs payer")
    paid_requests = PaidRequests(is_async=not isinstance(client, x402ClientSync))
    _Guard(client, options, paid_requests).attach()
    if isinstance(client, x402ClientSync):
        return ReportingHTTPClientSync(client, paid_requests).on_payment_required(_note_402)
    return ReportingHTTPClient(client, paid_requests).on_payment_required(_note_402)


def _note_402(context: PaymentRequiredContext) -> None:
    _latest_402.set(context)


@dataclass
class _Attempt:
    """One call of `create_payment_payload`."""

    payment: Payment
    source: Source
    entry: Entry | None = None


class _Guard:
    def __init__(
        self, client: x402Client | x402ClientSync, options: Options, paid_requests: PaidRequests
    ) -> None:
        self._paid_requests = paid_requests
        self._client = client
        self._options = options
        self._box = Box(options)
        self._ledger = Ledger()
        self._create_unguarded: Any = client.create_payment_payload
        self._attempt: ContextVar[_Attempt] = ContextVar("coldread_attempt")

    def attach(self) -> None:
        """Hooks alone would not do: none is called when a later one aborts or gives a payload."""
        client: Any = self._client
        is_sync = isinstance(client, x402ClientSync)
        run = run_sync if is_sync else run_async
        client.on_before_payment_creation(lambda context: run(self._before_signing(context)))
        client.create_payment_payload = self._create_sync if is_sync else self._create_async

    def _create_sync(self, payment_required: Offer, *args: object, **named: object) -> Payload:
        return run_sync(self._create(payment_required, *args, **named))

    async def _create_async(
        self, payment_required: Offer, *args: object, **named: object
    ) -> Payload:
        return await run_async(self._create(payment_required, *args, **named))

    def _create(self, offer: Offer, *args: object, **named: object) -> Steps[Payload]:
        self._paid_requests.report_broken()
        payment = Payment(self._options, self._box, self._ledger)
        attempt = _Attempt(payment, self._source_of(offer))
        token = self._attempt.set(attempt)
        try:
            payload: Payload = yield self._create_unguarded(offer, *args, **named)
            entry: Any = getattr(payload, "accepted", attempt.entry)
            signed = describe_purchase(attempt.source, offer, entry, signed_deposit(entry, payload))
            if reason := (yield from payment.objection(signed)):
                raise PaymentAbortedError(reason)
        except BaseException:
            payment.abandon()
            raise
        finally:
            self._attempt.reset(token)

        payment.signed()
        if call := tool_call.get():
            call.payment = payment
        else:
            is_sent_at_once = request_asked_for() is not None
            self._paid_requests.add(payment, payload, is_sent_at_once=is_sent_at_once)
        return payload

    def _before_signing(self, context: PaymentCreationContext) -> Steps[AbortResult | None]:
        attempt = self._attempt.get()
        entry = attempt.entry = context.selected_requirements
        deposit = planned_deposit(self._client, entry)
        purchase = describe_purchase(attempt.source, context.payment_required, entry, deposit)
        reason = yield from attempt.payment.objection(purchase)
        return AbortResult(reason=reason) if reason else None

    def _source_of(self, offer: Offer) -> Source:
        latest = _latest_402.get()
        if latest and latest.payment_required is offer:
            url, method = request_asked_for() or (None, None)
            return Source(latest.request_url, url if url != latest.request_url else None, method)
        if call := tool_call.get():
            return call.source
        if url := self._options.get("request_url") or stated_tool_url(offer):
            return Source(url)
        raise PaymentAbortedError(UNKNOWN_SOURCE)
