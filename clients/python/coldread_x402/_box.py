"""Requests to the coldread server."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, cast
from urllib.parse import quote, urlsplit

from ._steps import Result, Steps, Wait
from ._types import Decision, Options

DEFAULT_BOX = "http://127.0.0.1:8402"
DEFAULT_TIMEOUT = 10
MAX_REQUEST_BYTES = 65_536
MAX_ANSWER_BYTES = 1 << 20
# These statuses are temporary. Any other 4xx is about the request, whose content a seller controls.
TEMPORARY_STATUSES = (408, 429)
# A report is retried for long enough that a box can restart, and holds up a payment for much less.
REPORT_RETRY_FOR = 10
REPORT_RETRY_EVERY = 0.5
REPORT_WAIT = 2


@dataclass
class BoxError:
    """The box did not give the answer that was asked for."""

    message: str
    # Whether the box is down, slow or busy, as opposed to rejecting the request.
    is_outage: bool


class Box:
    def __init__(self, options: Options) -> None:
        parts = urlsplit(options.get("box", DEFAULT_BOX))
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("coldread: box must be an http or https URL")
        self._connection = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._host = parts.hostname
        self._port = parts.port or self._connection.default_port
        self._prefix = parts.path.rstrip("/") + "/v1/"
        self._headers = {"Content-Type": "application/json", "User-Agent": "coldread-x402"}
        if token := options.get("token"):
            self._headers["Authorization"] = f"Bearer {token}"
        self._timeout = options.get("timeout", DEFAULT_TIMEOUT)
        self._too_slow = BoxError(f"no answer in {self._timeout} s", is_outage=True)
        # The newest report of each payment that has some on their way.
        self._reports: dict[str, Future[None]] = {}
        self._reports_lock = threading.Lock()

    def decide(self, request: Mapping[str, object]) -> Steps[Decision | BoxError]:
        # The decision may depend on them.
        yield from self.wait_for_reports()
        answer = yield from self._post_in_time("decide", request)
        if isinstance(answer, BoxError):
            return answer
        if answer.get("decision") not in ("pay", "ask", "refuse"):
            return BoxError("HTTP 200: this is no coldread answer", is_outage=False)
        return cast(Decision, answer)

    def allow(self, payment_id: str) -> Steps[BoxError | None]:
        """Says that a person allowed an `ask`, which takes the hold on a named agent's budget."""
        answer = yield from self._post_in_time(_payment_path(payment_id), {"outcome": "allowed"})
        return answer if isinstance(answer, BoxError) else None

    def report(self, payment_id: str, report: Mapping[str, str]) -> None:
        """Sends a report in the background, after the payment's earlier ones.

        If it is lost, the hold counts as spent.
        """
        deadline = time.monotonic() + REPORT_RETRY_FOR

        def send(earlier: Future[None] | None) -> None:
            if earlier:
                wait([earlier])
            while _is_outage(self._post(_payment_path(payment_id), report)):
                if time.monotonic() >= deadline:
                    return
                time.sleep(REPORT_RETRY_EVERY)

        # No thread can be started while the interpreter shuts down.
        with self._reports_lock, suppress(RuntimeError):
            earlier = self._reports.get(payment_id)
            self._reports[payment_id] = _in_thread(lambda: send(earlier), delays_exit=True)

    def wait_for_reports(self) -> Steps[None]:
        with self._reports_lock:
            self._reports = {key: each for key, each in self._reports.items() if not each.done()}
            pending = list(self._reports.values())
        deadline = time.monotonic() + REPORT_WAIT
        for sending in pending:
            with suppress(Exception):
                yield Wait(sending, deadline - time.monotonic())

    def _post_in_time(
        self, path: str, request: Mapping[str, object]
    ) -> Steps[dict[str, Any] | BoxError]:
        """Uses a thread, since a socket's timeout does not limit the time of a whole response."""
        try:
            posting = _in_thread(lambda: self._post(path, request))
            answer: dict[str, Any] | BoxError = yield Wait(posting, self._timeout)
        except TimeoutError:
            return self._too_slow
        return answer

    def _post(self, path: str, request: Mapping[str, object]) -> dict[str, Any] | BoxError:
        body = json.dumps(request, separators=(",", ":")).encode()
        # A box may close the connection on a body that is too large, which looks like an outage.
        if len(body) > MAX_REQUEST_BYTES:
            return BoxError("the terms are over 64 KiB", is_outage=False)
        connection = self._connection(self._host, self._port, timeout=self._timeout)
        try:
            connection.request("POST", self._prefix + path, body, self._headers)
            response = connection.getresponse()
            return _read_answer(response.status, response.read(MAX_ANSWER_BYTES))
        except TimeoutError:
            return self._too_slow
        except (OSError, HTTPException):
            return BoxError(f"cannot reach {self._host}:{self._port}", is_outage=True)
        finally:
            connection.close()


def _payment_path(payment_id: str) -> str:
    return f"payments/{quote(payment_id, safe='')}"


def _is_outage(answer: object) -> bool:
    return isinstance(answer, BoxError) and answer.is_outage


def _in_thread(work: Callable[[], Result], delays_exit: bool = False) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=not delays_exit).start()
    return future


def _read_answer(status: int, body: bytes) -> dict[str, Any] | BoxError:
    try:
        answer = dict(json.loads(body))
    except (TypeError, ValueError):
        answer = {}
    if status == 200:
        return answer
    detail = answer.get("detail", "this is no coldread answer")
    return BoxError(f"HTTP {status}: {detail}", status >= 500 or status in TEMPORARY_STATUSES)
