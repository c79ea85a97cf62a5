"""The deposit that a `batch-settlement` payment signs, which can be far more than its price."""

import copy
from types import SimpleNamespace
from typing import Any

from x402 import find_schemes_by_network, x402Client, x402ClientSync
from x402.schemas import PaymentRequired, PaymentRequirements

from ._purchase import Entry, Payload

CHANNEL_SCHEME = "batch-settlement"


def signed_deposit(entry: Entry, signed: Payload) -> str | None:
    """Gives "0" for a voucher on an open channel, and `None` for other schemes."""
    if entry.scheme != CHANNEL_SCHEME:
        return None
    return str(signed.payload.get("deposit", {}).get("amount", 0))


def planned_deposit(client: x402Client | x402ClientSync, entry: Entry) -> str | None:
    """Has a copy of the scheme create the payment, with a signer that signs nothing.

    The deposit depends on the channel's balance and the user's own strategy, and no hook is told
    it before signing. This reads private fields of the official client. If that fails, the result
    is `None` and the box assumes the stock client's deposit. Either way, the deposit that is then
    really signed is compared with the one judged.
    """
    if entry.scheme != CHANNEL_SCHEME or not isinstance(entry, PaymentRequirements):
        return None
    try:
        schemes = find_schemes_by_network(client._schemes, entry.network) or {}
        dry_scheme: Any = copy.copy(schemes[entry.scheme])
        dry_scheme._signer = _without_key(dry_scheme._signer)
        if dry_scheme._voucher_signer:
            dry_scheme._voucher_signer = _without_key(dry_scheme._voucher_signer)
        dry_client = x402ClientSync().register(entry.network, dry_scheme)
        dry_client.set_spend_controls(client._spend_controls)
        offer = PaymentRequired(accepts=[entry])
        return signed_deposit(entry, dry_client.create_payment_payload(offer))
    except Exception:
        return None


def _without_key(signer: object) -> SimpleNamespace:
    kept = [name for name in ("address", "read_contract") if hasattr(signer, name)]
    fields = {name: getattr(signer, name) for name in kept}
    return SimpleNamespace(**fields, sign_typed_data=lambda *_, **__: b"")
