"""The limits that the hook can apply by itself, for `fail_open` while the box is down."""

from decimal import Decimal

from ._purchase import Purchase, price_of
from ._types import Policy

UNITS_PER_USDC = 1_000_000
# Without maxDepositUsd, the box asks about a deposit over 1 USDC or over ten times maxAmountUsd.
DEFAULT_MAX_DEPOSIT_UNITS = UNITS_PER_USDC
DEFAULT_DEPOSIT_MULTIPLE = 10


def limit_in_units(usd: float | str | None) -> int | None:
    """A policy's dollars as USDC units, or `None` if that limit is not set."""
    return None if usd is None else int(Decimal(str(usd)) * UNITS_PER_USDC)


def assumed_units(purchase: Purchase) -> int:
    """What it adds to the day's spending, if its asset is USDC. Only the box knows which are."""
    return int(purchase["deposit_units"] or price_of(purchase) or 0)


def broken_limit(policy: Policy, purchase: Purchase, signed_units: int) -> str | None:
    """The limit that the purchase would break, in words."""
    price = price_of(purchase)
    max_price = limit_in_units(policy.get("maxAmountUsd"))
    max_deposit = limit_in_units(policy.get("maxDepositUsd"))
    budget = limit_in_units(policy.get("maxDailyUsd"))
    if max_deposit is None:
        max_deposit = DEFAULT_MAX_DEPOSIT_UNITS
        if max_price is not None:
            max_deposit = min(max_deposit, max_price * DEFAULT_DEPOSIT_MULTIPLE)

    if price is None:
        return "the price is not a whole number of units"
    if max_price is not None and price > max_price:
        return "the price is over maxAmountUsd"
    if int(purchase["deposit_units"] or 0) > max_deposit:
        return "the deposit is over maxDepositUsd or its default"
    if budget is not None and signed_units + assumed_units(purchase) > budget:
        return "what this client has signed leaves no room in maxDailyUsd"
    return None
