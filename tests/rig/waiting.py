"""Waits for what another process does."""

import time

PATIENCE = 90  # seconds: a limit for hangs, not a measure of speed


def wait_until(condition, seconds=PATIENCE):
    """The first true value of `condition()`. Raises `TimeoutError` if none comes."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} is still false after {seconds} s")
        time.sleep(0.1)
    return value
