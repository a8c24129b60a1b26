"""Reads every session file once, for the commands that need the archive up to date."""

from sessiontail.drivers.progress import Progress
from sessiontail.ledger import Ledger
from sessiontail.pipeline.gains import Tally
from sessiontail.pipeline.reader import Reader
from sessiontail.pipeline.sources import Sources
from sessiontail.settings.profile import Profile
from sessiontail.watch.sweep import sweep


def read_files(
    ledger: Ledger, profile: Profile, sources: Sources, progress: Progress
) -> tuple[set[str], Tally]:
    """Brings the archive up to date. Returns the paths that were found, and what was new."""
    ledger.enlarge_cache()
    reader, found = Reader(ledger, profile, sources), list(sweep(sources.roots))
    left = sum(file.stamp.size for file in reader.notice(found))
    with progress("Reading", left) as advance:
        for size in reader.read():
            advance(done := min(size, left))  # a compressed file holds more than its size
            left -= done
        advance(left)  # what had been read before, and what is no record
    return {file.path for file in found}, reader.tally
