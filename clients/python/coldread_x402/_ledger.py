"""The USDC that one client has signed in the last 24 hours, or is about to sign."""

import threading
import time
from dataclasses import dataclass

DAY = 86_400


@dataclass(eq=False)
class Hold:
    units: int
    # The box's newest block before the payment was signed.
    block: int | None
    expires_at: float


@dataclass
class Standing:
    units: int
    # A block that none of those units can be in.
    after_block: int | None
    # The sum of all holds ever taken. Two readings of it show what was held in between.
    ever_held: int


class Ledger:
    def __init__(self) -> None:
        # A caller keeps this locked from reading the standing until it has taken its hold.
        self.lock = threading.RLock()
        # Used as a set that keeps its order, oldest first.
        self._holds: dict[Hold, None] = {}
        self._units = 0
        self._ever_held = 0

    def standing(self) -> Standing:
        with self.lock:
            while self._holds and (oldest := next(iter(self._holds))).expires_at < time.time():
                self.release(oldest)
            blocks = (hold.block for hold in self._holds if hold.block is not None)
            return Standing(self._units, next(blocks, None), self._ever_held)

    def hold(self, units: int, block: int | None) -> Hold:
        """It stays whatever the seller reports: a seller can settle a payment that it rejected."""
        hold = Hold(units, block, time.time() + DAY)
        with self.lock:
            if units > 0:
                self._holds[hold] = None
            self._units += units
            self._ever_held += units
        return hold

    def release(self, hold: Hold) -> None:
        with self.lock:
            if hold in self._holds:
                del self._holds[hold]
                self._units -= hold.units
