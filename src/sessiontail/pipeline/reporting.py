"""Tells the log what could not be read."""

import structlog

from sessiontail.ledger import Ledger
from sessiontail.ledger.files import FileRow
from sessiontail.model import Problem

log = structlog.get_logger()


def worth_logging(ledger: Ledger, row: FileRow, problems: list[Problem]) -> list[Problem]:
    """A change of format shows in every file, but is news only once for each release."""
    drifts = any(problem.is_drift for problem in problems)
    said = drifts and ledger.files.has_drifted(row.harness, row.harness_version)
    return [p for p in problems if p.kind != "unfinished" and not (said and p.is_drift)]


def log_problems(path: str, row: FileRow, problems: list[Problem]) -> None:
    if drift := next((problem for problem in problems if problem.is_drift), None):
        log.warning(
            "a harness may have changed its format",
            harness=f"{row.harness} {row.harness_version or ''}".strip(),
            path=path,
            cause=drift.detail,
            hint="upgrade sessiontail: it then reads these files again and adds what it missed",
        )
    if damaged := [problem for problem in problems if not problem.is_drift]:
        log.warning(
            "some lines could not be read",
            path=path,
            lines=len(damaged),
            first=damaged[0].line,
            cause=damaged[0].detail,
        )
