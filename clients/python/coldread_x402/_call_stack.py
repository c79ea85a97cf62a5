"""The request that is being sent, read from the call stack.

The official clients pay inside a transport, below the layer that follows redirects, so they give
hooks only the last URL. The first one is an argument of the `send` call further up the stack.
"""

import sys
import threading
import traceback
from types import FrameType
from typing import NamedTuple

REQUESTS_SEND = ("requests.sessions", "send")
REQUESTS_REDIRECT = ("requests.sessions", "resolve_redirects")
HTTPX_SEND = ("httpx._client", "send")


class Request(NamedTuple):
    url: str
    method: str


def request_asked_for() -> Request | None:
    """Gives `None` outside a request made with requests or httpx."""
    first = None
    for frame, _ in traceback.walk_stack(None):
        function = _function_of(frame)
        if function == REQUESTS_REDIRECT:
            # requests calls `send` again for each redirect, so the first `send` is further up.
            first = None
        elif function in (REQUESTS_SEND, HTTPX_SEND) and first is None:
            request = frame.f_locals["request"]
            first = Request(str(request.url), request.method)
    return first


def is_sending(thread: threading.Thread) -> bool:
    """Whether a thread is in the middle of a request made with requests."""
    top = sys._current_frames().get(thread.ident or 0)
    frames = traceback.walk_stack(top) if top else ()
    return any(_function_of(frame) == REQUESTS_SEND for frame, _ in frames)


def _function_of(frame: FrameType) -> tuple[object, str]:
    return frame.f_globals.get("__name__"), frame.f_code.co_name
