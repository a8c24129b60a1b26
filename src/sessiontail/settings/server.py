"""A server that `setup` has found or been told of."""

from dataclasses import dataclass, field

from sessiontail.settings.files import validate
from sessiontail.settings.schema import Hindsight


@dataclass(frozen=True)
class Server:
    """An address, with the key that was configured for it and for no other."""

    url: str
    origin: str  # where it was found
    key: str | None = field(default=None, repr=False)
    key_variable: str | None = None  # a key from the environment stays out of the file

    @classmethod
    def checked(
        cls, url: str, origin: str, key: str | None = None, key_variable: str | None = None
    ) -> "Server":
        valid = validate(Hindsight, {"url": url, "apiKey": key}, origin)
        assert valid.url
        return cls(valid.url, origin, valid.key or None, key_variable)
