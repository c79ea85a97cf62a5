"""Runs the same logic under the sync client and the async one.

The logic is a generator that yields whatever it has to wait for, and is sent the result.
"""

import asyncio
import inspect
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

Result = TypeVar("Result")
Steps = Generator[object, Any, Result]


@dataclass
class Wait:
    """Waits for work on another thread. Raises `TimeoutError` after `seconds`."""

    future: Future[Any]
    seconds: float


def run_sync(steps: Steps[Result]) -> Result:
    try:
        step = next(steps)
        while True:
            try:
                result = step.future.result(step.seconds) if isinstance(step, Wait) else step
            except BaseException as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as end:
        value: Result = end.value
        return value


async def run_async(steps: Steps[Result]) -> Result:
    try:
        step = next(steps)
        while True:
            if isinstance(step, Wait):
                step = asyncio.wait_for(asyncio.wrap_future(step.future), step.seconds)
            try:
                result = await step if inspect.isawaitable(step) else step
            except BaseException as error:
                step = steps.throw(error)
            else:
                step = steps.send(result)
    except StopIteration as end:
        value: Result = end.value
        return value
