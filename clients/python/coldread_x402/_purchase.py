"""What the box is asked to judge: where a 402 came from, its entries, and what the client signs."""

import re
from dataclasses import dataclass
from typing import Any, TypedDict

from x402.schemas import (
    PaymentPayload,
    PaymentPayloadV1,
    PaymentRequired,
    PaymentRequiredV1,
    PaymentRequirements,
    PaymentRequirementsV1,
)

Offer = PaymentRequired | PaymentRequiredV1
Entry = PaymentRequirements | PaymentRequirementsV1
Payload = PaymentPayload | PaymentPayloadV1

# These fields of an entry can be long, and decide nothing.
DESCRIPTIONS = {"description", "mime_type", "output_schema", "resource"}


@dataclass
class Source:
    """The URL that gave a 402, and the one that was asked for if that differs."""

    url: str
    redirected_from: str | None = None
    method: str | None = None


class Purchase(TypedDict):
    """The fields of a `POST /v1/decide` request that describe one payment."""

    url: str
    method: str | None
    redirected_from: str | None
    payment_required: dict[str, Any]
    accept_index: int
    deposit_units: str | None


def describe_purchase(source: Source, offer: Offer, chosen: Entry, deposit: str | None) -> Purchase:
    entries = [_terms_of(entry) for entry in offer.accepts]
    # A client's own policy or selector may return an entry that the seller did not offer.
    if (chosen_terms := _terms_of(chosen)) not in entries:
        entries.append(chosen_terms)
    return {
        "url": source.url,
        "method": source.method,
        "redirected_from": source.redirected_from,
        "payment_required": {"x402Version": offer.x402_version, "accepts": entries},
        "accept_index": entries.index(chosen_terms),
        "deposit_units": deposit,
    }


def price_of(purchase: Purchase) -> int | None:
    """The chosen entry's price, or `None` if it is not a whole number of units."""
    entry = purchase["payment_required"]["accepts"][purchase["accept_index"]]
    price = entry.get("amount", entry.get("maxAmountRequired"))
    return int(price) if re.fullmatch("[0-9]{1,78}", price) else None


def _terms_of(entry: Entry) -> dict[str, Any]:
    return entry.model_dump(mode="json", by_alias=True, exclude=DESCRIPTIONS, exclude_none=True)
