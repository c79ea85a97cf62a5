"""One payment, from the question to the box until its paid request has ended."""

import re

from ._box import Box, BoxError
from ._ledger import Hold, Ledger, Standing
from ._limits import assumed_units, broken_limit, limit_in_units
from ._purchase import Purchase
from ._steps import Steps
from ._types import Decision, Options, Policy

# A seller must not be able to spoil the report of its own failure with a hash that the box rejects.
TRANSACTION_HASH = re.compile("0x[0-9a-fA-F]{64}")


class Payment:
    def __init__(self, options: Options, box: Box, ledger: Ledger) -> None:
        self._options = options
        self._policy: Policy = options.get("policy") or {}
        self._box = box
        self._ledger = ledger
        self._hold: Hold | None = None
        self._approved: Purchase | None = None
        # A named agent's hold on the box, until the payment's last report.
        self._id: str | None = None

    def objection(self, purchase: Purchase) -> Steps[str | None]:
        """Why a purchase must not be paid. A new purchase replaces one that was approved before."""
        if purchase == self._approved:
            return None
        self._release_hold()
        objection = yield from self._judge(purchase)
        self._approved = None if objection else purchase
        return objection and f"coldread {objection}"

    def abandon(self) -> None:
        """Call this only if nothing signed has left the process."""
        self._release_hold()
        if self._id:
            self._box.report(self._id, {"outcome": "unsigned"})

    def signed(self) -> None:
        if self._id:
            self._box.report(self._id, {"outcome": "signed"})

    def ended(self, is_delivered: bool, settlement: object = None) -> None:
        """Reports how the paid request ended. Only the first call counts."""
        payment_id, self._id = self._id, None
        if not payment_id:
            return
        report = {"outcome": "delivered" if is_delivered else "failed"}
        if TRANSACTION_HASH.fullmatch(transaction := getattr(settlement, "transaction", "") or ""):
            report["transaction"] = transaction
        self._box.report(payment_id, report)

    def wait_for_reports(self) -> Steps[None]:
        """Waits briefly, so that a program that reads the record next finds it whole."""
        return self._box.wait_for_reports()

    def _judge(self, purchase: Purchase) -> Steps[str | None]:
        while True:
            signed = self._ledger.standing()
            answer = yield from self._box.decide(self._request(purchase, signed))
            if isinstance(answer, BoxError):
                return self._judge_without_box(purchase, answer)
            self._id = answer.get("id") if answer["decision"] == "pay" else None
            if answer["decision"] == "refuse" or self._hold_if_still_valid(answer, signed):
                break

        if on_decision := self._options.get("on_decision"):
            on_decision(answer, purchase["url"])
        if answer["decision"] == "pay":
            return None
        on_ask = self._options.get("on_ask")
        if answer["decision"] == "ask" and on_ask:
            consent = yield on_ask(answer, purchase["url"])
            if consent is True:
                return (yield from self._allow(answer))
        reasons = " ".join(f"{each['code']}: {each['text']}" for each in answer["reasons"])
        return f"says {answer['decision']}: {reasons}"

    def _allow(self, answer: Decision) -> Steps[str | None]:
        # Set first: if only the box's response is lost, the hold exists and must be released.
        self._id = answer.get("id")
        if self._id and (error := (yield from self._box.allow(self._id))):
            return f"did not take the payment that was allowed: {error.message}"
        return None

    def _request(self, purchase: Purchase, signed: Standing) -> dict[str, object]:
        fields = {
            **purchase,
            "from": self._options.get("payer"),
            "policy": self._options.get("policy"),
            "signed_units": str(signed.units),
            "signed_after_block": signed.after_block,
            "replaces": self._id,
        }
        return {name: value for name, value in fields.items() if value is not None}

    def _hold_if_still_valid(self, answer: Decision, signed: Standing) -> bool:
        """False if payments approved while the box was answering have used up the budget."""
        budget = limit_in_units(self._policy.get("maxDailyUsd"))
        if budget is None or "counted_units" not in answer:
            return True
        units, spent = int(answer["counted_units"]), answer.get("spent")
        spent_units = int(spent["units"]) if spent else signed.units
        with self._ledger.lock:
            held_since = self._ledger.standing().ever_held - signed.ever_held
            # The box knows of all payments of a named agent, since it holds them itself.
            if "id" not in answer and held_since and spent_units + held_since + units > budget:
                return False
            self._hold = self._ledger.hold(units, spent["block"] if spent else None)
        return True

    def _judge_without_box(self, purchase: Purchase, error: BoxError) -> str | None:
        if not (error.is_outage and self._options.get("fail_open")):
            return f"gave no decision: {error.message}"
        with self._ledger.lock:
            if broken := broken_limit(self._policy, purchase, self._ledger.standing().units):
                return f"is down, and {broken}"
            if self._policy.get("maxDailyUsd") is not None:
                self._hold = self._ledger.hold(assumed_units(purchase), None)
        return None

    def _release_hold(self) -> None:
        if self._hold:
            self._ledger.release(self._hold)
