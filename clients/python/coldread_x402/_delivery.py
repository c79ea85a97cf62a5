"""How a paid HTTP request ended."""

import asyncio
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass

from x402 import x402Client, x402ClientSync
from x402.http import x402HTTPClient, x402HTTPClientSync
from x402.http.x402_http_client_base import ProcessPaymentResult, x402HTTPClientBase

from ._call_stack import is_sending
from ._payment import Payment
from ._purchase import Payload
from ._steps import Steps, run_async, run_sync

HeaderReader = Callable[[str], str | None]
Sender = asyncio.Task[object] | threading.Thread


@dataclass(eq=False)
class _PaidRequest:
    payment: Payment
    payload: weakref.ref[Payload]
    # The task or thread in which requests or httpx sends it. `None` under any other client.
    sender: Sender | None


class PaidRequests:
    """The payments that have been signed, and have had no response yet."""

    def __init__(self, is_async: bool) -> None:
        self._is_async = is_async
        self._lock = threading.Lock()
        self._open: list[_PaidRequest] = []

    def add(self, payment: Payment, payload: Payload, is_sent_at_once: bool) -> None:
        sender = self._current_sender() if is_sent_at_once else None
        with self._lock:
            self._open.append(_PaidRequest(payment, weakref.ref(payload), sender))

    def on_response(
        self, http: x402HTTPClientBase, payload: Payload, header: HeaderReader, status: int
    ) -> Steps[None]:
        try:
            settlement = http.get_payment_settle_response(header)
        except ValueError:
            settlement = None
        for request in self._take(lambda request: request.payload() is payload):
            # A redirect is followed above the client's transport, so its end is never seen.
            if not 300 <= status < 400:
                request.payment.ended(status < 300, settlement)
            yield from request.payment.wait_for_reports()

    def report_broken(self) -> None:
        """No hook hears of a timeout or a broken connection, but its sender has since moved on."""
        current = self._current_sender()

        def is_over(request: _PaidRequest) -> bool:
            sender = request.sender
            return request.payload() is None or sender is current or _has_ended(sender)

        for request in self._take(is_over):
            if request.sender:
                request.payment.ended(is_delivered=False)

    def _current_sender(self) -> Sender:
        return (self._is_async and asyncio.current_task()) or threading.current_thread()

    def _take(self, test: Callable[[_PaidRequest], bool]) -> list[_PaidRequest]:
        with self._lock:
            taken = [request for request in self._open if test(request)]
            self._open = [request for request in self._open if request not in taken]
        return taken


def _has_ended(sender: Sender | None) -> bool:
    if isinstance(sender, threading.Thread):
        return not is_sending(sender)
    return sender is not None and sender.done()


# The official response hook is told no status, and is skipped for most failures.
class ReportingHTTPClient(x402HTTPClient):
    def __init__(self, client: x402Client, paid_requests: PaidRequests) -> None:
        super().__init__(client)
        self._paid_requests = paid_requests

    async def process_payment_result(
        self, payment_payload: Payload, get_header: HeaderReader, status: int
    ) -> ProcessPaymentResult:
        await run_async(self._paid_requests.on_response(self, payment_payload, get_header, status))
        return await super().process_payment_result(payment_payload, get_header, status)


class ReportingHTTPClientSync(x402HTTPClientSync):
    def __init__(self, client: x402ClientSync, paid_requests: PaidRequests) -> None:
        super().__init__(client)
        self._paid_requests = paid_requests

    def process_payment_result(
        self, payment_payload: Payload, get_header: HeaderReader, status: int
    ) -> ProcessPaymentResult:
        run_sync(self._paid_requests.on_response(self, payment_payload, get_header, status))
        return super().process_payment_result(payment_payload, get_header, status)
