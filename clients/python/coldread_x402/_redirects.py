"""The URL that the agent asked for.

The official clients pay inside a transport, below the layer that follows redirects, so they give
hooks only the last URL. The first one is an argument of the `send` call further up the stack.
"""

import traceback

REQUESTS_SEND = ("requests.sessions", "send")
REQUESTS_REDIRECT = ("requests.sessions", "resolve_redirects")
HTTPX_SEND = ("httpx._client", "send")


def url_asked_for() -> str | None:
    """Gives `None` outside a request made with requests or httpx."""
    url = None
    for frame, _ in traceback.walk_stack(None):
        function = (frame.f_globals.get("__name__"), frame.f_code.co_name)
        if function == REQUESTS_REDIRECT:
            # requests calls `send` again for each redirect, so the first `send` is further up.
            url = None
        elif function in (REQUESTS_SEND, HTTPX_SEND) and url is None:
            url = str(frame.f_locals["request"].url)
    return url
