"""When a file was made. On Linux, Python does not say."""

import functools
import os
import struct
import sys
from collections.abc import Callable

_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX = struct.Struct("=I76xqI164x")  # which fields are filled, then the birth's s and ns


def birth_ns(path: str) -> int | None:
    """None if the file is gone, or its file system keeps no such time."""
    if statx := _statx():
        return statx(os.fsencode(path)) or None
    try:
        return int(getattr(os.stat(path), "st_birthtime", 0) * 1e9) or None
    except OSError:
        return None


@functools.cache
def _statx() -> Callable[[bytes], int] | None:
    import ctypes  # only once a file has changed

    call = getattr(ctypes.CDLL(None), "statx", None) if sys.platform == "linux" else None
    if call is None:
        return None

    def birth(path: bytes) -> int:
        answer = ctypes.create_string_buffer(_STATX.size)  # it stays empty if the call fails
        call(_AT_FDCWD, path, 0, _STATX_BTIME, answer)
        filled, seconds, nanoseconds = _STATX.unpack(answer.raw)
        return int(seconds * 10**9 + nanoseconds) if filled & _STATX_BTIME else 0

    return birth
