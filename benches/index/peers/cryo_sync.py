#!/usr/bin/env python3
"""Syncs USDC transfers with cryo, and writes the seconds that it took, imports aside."""

import sys
import time
from pathlib import Path

import cryo
import polars

USDC = "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913"


def main(url: str, numbers: list[int]) -> None:
    first, last, transfers, width, in_flight = numbers
    started = time.monotonic()
    cryo.freeze(
        "erc20_transfers",
        blocks=[f"{first}:{last + 1}"],
        rpc=url,
        contract=[USDC],
        inner_request_size=width,
        chunk_size=width * 5,
        max_concurrent_requests=in_flight,
        output_dir="out",
        verbose=False,
    )
    Path("seconds").write_text(str(time.monotonic() - started))
    stored = polars.scan_parquet("out/*.parquet").select(polars.len()).collect().item()
    if stored != transfers:
        sys.exit(f"cryo stored {stored} of {transfers} transfers")


main(sys.argv[1], [int(number) for number in sys.argv[2:]])
