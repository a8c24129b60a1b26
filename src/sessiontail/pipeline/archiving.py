"""One slice through the differ and the policy, into the ledger."""

import time
from itertools import zip_longest
from operator import attrgetter

from sessiontail.differ.ownership import judge
from sessiontail.ledger import Ledger
from sessiontail.ledger.messages import Claim
from sessiontail.model import Document, Line, Message
from sessiontail.pipeline.gains import Gains
from sessiontail.pipeline.parsing import Slice
from sessiontail.pipeline.roster import Roster
from sessiontail.policy.content import keep
from sessiontail.policy.jsonl import split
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

    def store(self, piece: Slice, keys: list[list[int]], file: int) -> bool:
        """False if the file has to be read from the top, so that what was held back comes first."""
        self._earlier = {} if piece.taken_over else None
        self._roster.learn(piece.sessions)
        if released := self._roster.released():
            self._roster.save()
            for document in released:
                self._ledger.release(document.number)
            return False
        entries = list(zip_longest(piece.messages, keys, piece.ancestors))
        self._settle(entries[len(piece.ancestors) :] + entries[: len(piece.ancestors)])
        for index, (message, own_keys, ancestor) in enumerate(entries):
            self._take(message, own_keys, ancestor, is_new=index >= piece.old_messages)
        self._write(file)
        for session in piece.sessions:
            if session.ended:
                self._ledger.deliveries.note_end(self._roster.of(session).number)
        return True

    def _settle(self, entries: list[tuple[Message, list[int], str | None]]) -> None:
        for message, keys, _ in entries:
            document = self._roster.of(message.session)
            if document.started_at is None and message.parts:
                claim = self._gains.claim_on(keys)
                if claim is None or (not claim.archived and not self._is_settled(claim)):
                    self._roster.settle(document, message)

    def _take(
        self, message: Message, keys: list[int], copied_from: str | None, is_new: bool
    ) -> None:
        roster, gains = self._roster, self._gains
        holder, claim = roster.of(message.session), gains.claim_on(keys)
        self._in_file.add(holder.number)
        if claim and claim.archived:
            if claim.document != holder.number:
                gains.tally[holder.number]["copies"] += 1
            gains.record([key for key in keys if key not in gains.claims], claim)
            return
        if message.session.upkeep:
            # It may replay its parent, whose messages it must not claim.
            holder.held_count += 1
            return
        claimant = roster.numbered(claim.document) if claim else None
        ancestor = roster.ancestor(copied_from, message) if copied_from else None
        verdict = judge(holder, claimant, ancestor, self._bank_of)
        owner, held_by = verdict.owner, verdict.held_by
        self._in_file.add(owner.number)
        gains.record(keys, Claim(owner.number, archived=not held_by))
        if held_by:
            held_by.held_count += claim is None or not held_by.held_count
            if owner is holder:
                owner.last_at = max(owner.last_at or "", message.timestamp)
            return
        adopted_from = ancestor.id if ancestor and ancestor is not owner else None
        if self._archive(message, owner, keys[0], adopted_from) and is_new and claim is None:
            self._live.add(owner.number)

    def _archive(self, message: Message, owner: Document, key: int, ancestor: str | None) -> bool:
        if owner.started_at is None and message.parts:
            self._roster.settle(owner, message)
        content, tally = self._roster.route(owner).content, self._gains.tally[owner.number]
        lines: list[Line] = []
        for part in message.parts:
            if kept := keep(part, content, self._redactor):
                role, text, secrets = kept
                for each in split(text):
                    lines.append(Line(role, each, message.timestamp, key, ancestor))
                tally["secrets"] += secrets
            else:
                tally["filtered"] += 1
        if self._earlier is not None:
            lines = [line for line in lines if not self._was_archived(line, owner, self._earlier)]
        if lines:
            self._gains.lines[owner.number] += lines
            owner.line_count += len(lines)
            owner.last_at = max(owner.last_at or "", message.timestamp)
            tally["lines"] += len(lines)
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
