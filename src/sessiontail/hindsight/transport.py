"""One HTTP exchange with the server, with every failure sorted by its remedy."""

from __future__ import annotations

import ipaddress
import math
import re
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from sessiontail.errors import SettingsError
from sessiontail.hindsight.errors import (
    AbsentError,
    RefusedError,
    RejectedError,
    ServerError,
    UnauthorizedError,
    UnavailableError,
)

if TYPE_CHECKING:
    import httpx  # slow to import, and many commands never reach the server

Answer = TypeVar("Answer")

_CONNECT_SECONDS = 5
_LONGEST_RETRY_AFTER = 3600
_LONGEST_DETAIL = 200
# The rest of a message, from its second line or from where it starts to echo a document.
_UNQUOTABLE = re.compile(r"""(\n|\{\\*"role\\*"|input_value=).*""", re.DOTALL)
_REFUSALS = {
    401: "refused the key. Set HINDSIGHT_API_KEY or hindsight.apiKey",
    402: "has no credit left for this account. Add some",
    403: "does not allow this key here. Check HINDSIGHT_API_KEY or hindsight.apiKey",
    407: "is behind a proxy that wants a password. Check HTTPS_PROXY",
}


class Transport:
    def __init__(self, url: str, key: str | None, redact: Callable[[str], str]) -> None:
        import httpx

        self.url, self._redact = url, redact
        secure = url.startswith("https:")  # loading the certificates takes long
        try:
            self._http = httpx.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                # Given a transport, httpx leaves out the proxies that the environment names.
                transport=httpx.HTTPTransport(verify=secure) if _is_loopback(url) else None,
            )
        except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
            raise SettingsError(
                f"Cannot set up a connection to {url} ({self.quote(str(error))})."
                " Check the address and the proxy and certificate variables."
            ) from None

    def close(self) -> None:
        self._http.close()

    def request(
        self, method: str, path: str, answer: type[Answer], *, seconds: float = 20, **options: Any
    ) -> Answer:
        import httpx

        timeout = httpx.Timeout(seconds, connect=_CONNECT_SECONDS)
        try:
            response = self._http.request(method, path, timeout=timeout, **options)
        except httpx.RequestError as error:
            cause = self.quote(str(error)) or type(error).__name__
            raise UnavailableError(f"{self.url} cannot be reached ({cause})") from None
        if not response.is_success:
            raise self._error(response)
        try:
            return msgspec.json.decode(response.content, type=answer)
        except (msgspec.DecodeError, UnicodeDecodeError):
            raise UnavailableError(f"{self.url} answered, but not as Hindsight does") from None

    def quote(self, text: str) -> str:
        """What the server said, fit for a log: it may hold a traceback, a secret or a message."""
        line = _UNQUOTABLE.sub("", self._redact(text).strip())[:_LONGEST_DETAIL]
        return "".join(c if c.isprintable() else " " for c in line).rstrip()

    def _error(self, response: httpx.Response) -> ServerError:
        status, detail = response.status_code, _detail(response)
        said = f"{self.url} answered {status} {self.quote(detail or response.reason_phrase)}"
        if status in _REFUSALS:
            kind = UnauthorizedError if status in (401, 403) else RefusedError
            return kind(f"{self.url} {_REFUSALS[status]}")
        if response.is_redirect:
            where = self.quote(response.headers.get("Location", "").partition("?")[0])
            return RefusedError(f"{self.url} redirects to {where}. Name the server's own address")
        # Only Hindsight's own 404 means that a document is absent: a gateway's would have us
        # write over what is there.
        from_gateway = (detail is None and status != 413) or (status, detail) == (404, "Not Found")
        # Without its database it answers 500 to everything. Only a body can be to blame for one.
        broken = status > 500 or (status == 500 and not response.request.content)
        if from_gateway or broken or status in (408, 425, 429):
            return UnavailableError(said, _retry_after(response), throttled=status == 429)
        return (AbsentError if status == 404 else RejectedError)(said, status)


def _detail(response: httpx.Response) -> str | None:
    try:
        detail = response.json()["detail"]
    except (ValueError, KeyError, TypeError):
        return None
    if isinstance(detail, list):  # each fault also echoes its input, which is session text
        return "; ".join(str(fault.get("msg")) for fault in detail if isinstance(fault, dict))
    return detail if isinstance(detail, str) else response.reason_phrase


def _retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "0")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except ValueError:
            return 0
    return 0 if math.isnan(seconds) else min(max(seconds, 0), _LONGEST_RETRY_AFTER)


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
