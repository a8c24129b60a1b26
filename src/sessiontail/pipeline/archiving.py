"""One slice through the differ and the policy, into the ledger."""

import time
from collections.abc import Iterable
from operator import attrgetter

from sessiontail.differ.ownership import judge
from sessiontail.differ.runs import Run
from sessiontail.ledger import Ledger
from sessiontail.ledger.keys import Claim, claim_on
from sessiontail.model import Document, Line, Message
from sessiontail.pipeline.gains import Gains
from sessiontail.pipeline.parsing import Slice
from sessiontail.pipeline.roster import Roster
from sessiontail.policy.content import keep
from sessiontail.policy.redact import Redactor
from sessiontail.settings.profile import Profile
from sessiontail.timestamps import is_estimate

_Earlier = dict[int, set[tuple[str, str, str]]]
_likeness = attrgetter("role", "content", "timestamp")


class Archiving:
    """Lives for one slice."""

    def __init__(
        self, ledger: Ledger, profile: Profile, redactor: Redactor, roster: Roster, gains: Gains
    ) -> None:
        self._ledger, self._server, self._redactor = ledger, profile.server, redactor
        self._roster, self._gains = roster, gains
        self._in_file: set[int] = set()
        self._live: set[int] = set()
        self._earlier: _Earlier | None = None

    def store(self, piece: Slice, runs: list[Run], file: int) -> bool:
        """False if the file has to be read from the top, so that what was held back comes first."""
        self._earlier = {} if piece.taken_over else None
        self._roster.learn(piece.sessions)
        if released := self._roster.released():
            self._roster.save()
            for document in released:
                self._ledger.release(document.number)
            return False
        for run in sorted(runs, key=lambda run: run.copied_from is not None):
            self._settle(run)
        for run in runs:
            if not run.copied_from and self._gains.are_new(run.keys):
                self._take(run)
            else:  # each may have an owner already, or change what holds for the next
                for single in run.singles():
                    self._take(single)
        self._write(file)
        for session in piece.sessions:
            if session.ended:
                self._ledger.deliveries.note_end(self._roster.of(session).number)
        return True

    def _settle(self, run: Run) -> None:
        document = self._roster.of(run.session)
        for single in run.singles():
            if document.started_at is not None:
                return
            [message], claim = single.messages, claim_on(single.keys, self._gains.claims)
            if message.parts and not (claim and (claim.archived or self._is_settled(claim))):
                self._roster.settle(document, message)

    def _take(self, run: Run) -> None:
        roster, gains, count = self._roster, self._gains, len(run.messages)
        holder, claim = roster.of(run.session), claim_on(run.keys, gains.claims)
        self._in_file.add(holder.number)
        if claim and claim.archived:
            if claim.document != holder.number:
                gains.tally[holder.number]["copies"] += count
            gains.record([key for key in run.keys if key not in gains.claims], claim)
            return
        if run.session.upkeep:
            # It may replay its parent, whose messages it must not claim.
            holder.held_count += count
            return
        claimant = roster.numbered(claim.document) if claim else None
        ancestor = roster.ancestor(run.copied_from, run.session) if run.copied_from else None
        owner, held_by = judge(holder, claimant, ancestor, self._bank_of)
        self._in_file.add(owner.number)
        gains.record(run.keys, Claim(owner.number, archived=not held_by))
        if held_by:
            if claim is None or not held_by.held_count:
                held_by.held_count += count
            if owner is holder:
                _note_times(owner, run.messages)
            return
        adopted_from = ancestor.id if ancestor and ancestor is not owner else None
        if self._archive(run, owner, adopted_from) and not run.is_old and claim is None:
            self._live.add(owner.number)

    def _archive(self, run: Run, owner: Document, ancestor: str | None) -> bool:
        if owner.started_at is None and run.messages[0].parts:
            self._roster.settle(owner, run.messages[0])
        content, tally = self._roster.route(owner).content, self._gains.tally[owner.number]
        lines, filtered, secrets = keep(run.messages, run.keys, ancestor, content, self._redactor)
        if self._earlier is not None:
            lines = [line for line in lines if not self._was_archived(line, owner, self._earlier)]
        tally.update({"lines": len(lines), "filtered": filtered, "secrets": secrets})
        if lines:
            self._gains.lines[owner.number] += lines
            owner.line_count += len(lines)
            _note_times(owner, lines)
        return bool(lines)

    def _was_archived(self, line: Line, owner: Document, earlier: _Earlier) -> bool:
        if owner.number not in earlier:
            lines = self._ledger.lines.of(owner.number) + self._gains.lines[owner.number]
            earlier[owner.number] = set(map(_likeness, lines))
        return not is_estimate(line.timestamp) and _likeness(line) in earlier[owner.number]

    def _write(self, file: int) -> None:
        ledger = self._ledger
        self._roster.save()
        ledger.files.link(file, self._in_file)
        if self._server:
            for number in self._live:
                bank = self._roster.route(self._roster.numbered(number)).bank
                ledger.deliveries.note_activity(number, self._server, bank, time.time())

    def _is_settled(self, claim: Claim) -> bool:
        return self._roster.numbered(claim.document).started_at is not None

    def _bank_of(self, document: Document) -> str | None:
        return self._roster.route(document).destination


def _note_times(document: Document, said: Iterable[Message | Line]) -> None:
    document.last_at = max(document.last_at or "", *[each.timestamp for each in said])
