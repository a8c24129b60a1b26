"""One SQLite file: how far each file was read, who owns each message, the archive and the queue.

What always holds:
- A checkpoint moves in the same transaction as the messages that it covers.
- A key has one owner. The text of an excluded session is not here, only its keys.
- A document's lines are only added to, in the order of their ids, but for `resend` and `forget`.
- A delivery is written down before it is sent, and a document has one in flight to a bank.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from sessiontail.ledger import database
from sessiontail.ledger.deliveries import Deliveries
from sessiontail.ledger.documents import Documents
from sessiontail.ledger.errands import Errands
from sessiontail.ledger.files import Files
from sessiontail.ledger.keys import Keys
from sessiontail.ledger.lines import Lines
from sessiontail.ledger.spending import Spending


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.files = Files(connection)
        self.documents = Documents(connection)
        self.keys = Keys(connection)
        self.lines = Lines(connection)
        self.deliveries = Deliveries(connection)
        self.errands = Errands(connection)
        self.spending = Spending(connection)

    def transaction(self) -> AbstractContextManager[None]:
        return database.transaction(self.connection)

    def enlarge_cache(self) -> None:
        """To 8 MB, for the pages that one batch changes. An idle service has no use for that."""
        self.connection.execute("PRAGMA cache_size = -8000")

    def scrub(self) -> None:
        database.scrub(self.connection)

    def release(self, number: int) -> None:
        """Have the messages that were held back from a document read again."""
        document = self.documents.get(number)
        document.held_count = 0
        self.documents.save(document)
        self.files.rewind(number)


@contextmanager
def open_ledger(state: Path, *, create: bool = True) -> Iterator[Ledger]:
    """Without `create`, a state that does not exist yet reads as an empty one."""
    path = state / database.FILE_NAME
    with (
        database.explained(path),
        closing(database.connect(path if create or path.exists() else None)) as connection,
    ):
        yield Ledger(connection)


@contextmanager
def scratch_ledger(state: Path) -> Iterator[Ledger]:
    """A private copy that is gone when it is closed."""
    path = state / database.FILE_NAME
    with database.explained(path), closing(database.copy(path)) as connection:
        yield Ledger(connection)
