"""What can go wrong with the server, by remedy."""

from sessiontail.errors import SessiontailError


class ServerError(SessiontailError):
    pass


class UnavailableError(ServerError):
    """Try later. The request may or may not have been carried out."""

    def __init__(self, message: str, retry_after: float = 0, *, throttled: bool = False) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.throttled = throttled  # it is up, and asks us to slow down


class RefusedError(ServerError):
    """Nothing will work until the user changes the key, the credit or the server."""


class UnauthorizedError(RefusedError):
    """Another key may work."""


class RejectedError(ServerError):
    """This request is at fault. Others may work."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class AbsentError(RejectedError):
    """The bank or the document does not exist."""
