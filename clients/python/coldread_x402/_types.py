"""The options of `guard`, and what the box answers."""

from collections.abc import Awaitable, Callable
from typing import Literal, NotRequired, TypedDict


class Policy(TypedDict, total=False):
    """Your own limits. The box refuses a key that it does not know."""

    maxAmountUsd: float | str
    maxDailyUsd: float | str
    maxDepositUsd: float | str
    minCustomers: int
    minBackingUsd: float | str
    whenUnread: Literal["ask", "pay", "refuse"]
    maxTimeoutSeconds: int
    expectedResource: str
    allowedNetworks: list[str]
    allowedAssets: list[str]
    allowedPayTo: list[str]
    blockedPayTo: list[str]
    allowedHosts: list[str]
    blockedHosts: list[str]
    allowedFacilitators: list[str]
    require: list[str]


class Seller(TypedDict):
    verdict: str | None
    customers: int | None
    block: int | None


class Reason(TypedDict):
    code: str
    text: str


class Spent(TypedDict):
    units: str
    block: int | None


class Decision(TypedDict):
    """The answer of `POST /v1/decide`. Its figures are those of the entry that the client chose."""

    # Its row in the box's record of payments. Only a named agent's decisions have one.
    id: NotRequired[str]
    decision: Literal["pay", "ask", "refuse"]
    pay_to: str | None
    units: str | None
    deposit_units: NotRequired[str]
    counted_units: NotRequired[str]
    seller: Seller
    reasons: list[Reason]
    notes: NotRequired[list[Reason]]
    unchecked: list[str]
    spent: NotRequired[Spent]


class Options(TypedDict, total=False):
    """The README explains each option."""

    box: str
    token: str | None
    payer: str | None
    policy: Policy | None
    on_ask: Callable[[Decision, str], bool | Awaitable[bool]] | None
    on_decision: Callable[[Decision, str], object] | None
    timeout: float
    fail_open: bool
    request_url: str | None
