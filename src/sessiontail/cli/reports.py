"""Paragraphs that more than one command prints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from sessiontail.cli.output import complain, count, say
from sessiontail.drivers.delivering import Outcome
from sessiontail.drivers.look.status import describe
from sessiontail.drivers.retain.backlog import LARGER_CHUNKS, Backlog
from sessiontail.errors import SessiontailError
from sessiontail.harnesses.registry import BUILT_IN
from sessiontail.pipeline.sources import Sources

NO_SERVER = "To deliver to Hindsight, set HINDSIGHT_API_URL (or hindsight.url in the settings)"
EMPTY_ARCHIVE = "The archive is empty. `sessiontail backfill` fills it."
_MOST_LISTED = 10
_WORTH_SAVING = 0.1


def size_of(backlog: Backlog) -> str:
    totals, theirs = backlog.totals(), backlog.by_peers
    spared = (
        f"Another tool has retained {count(theirs['messages'], 'message')} of"
        f" {count(theirs['sessions'], 'session')} already: about"
        f" {count(theirs['tokens'], 'token')} saved.\n"
    )
    return (spared if theirs else "") + (
        f"{count(totals['messages'], 'new message')} in {count(totals['sessions'], 'session')}:"
        f" {cost_of(backlog)}"
    )


def cost_of(backlog: Backlog) -> str:
    totals = backlog.totals()
    return (
        f"about {count(totals['tokens'], 'token')}.\nWith its own prompts, the server's LLM reads"
        f" about {count(totals['llm_tokens'], 'token')} for them."
    )


def sending_question(backlog: Backlog, server: str | None) -> str:
    banks = ", ".join(sorted({entry.route.bank for entry in backlog.entries}))
    return f"Send them to {server} (bank {banks})?"


def suggest_larger_chunks(backlog: Backlog, server: str) -> None:
    savings = Counter[str]()
    for entry in backlog.entries:
        savings[entry.route.bank] += entry.saving
    banks, saved = list(+savings), (+savings).total()
    share = saved / max(backlog.totals()["llm_tokens"], 1)
    if share < _WORTH_SAVING:
        return
    bank = quote(banks[0], safe="") if len(banks) == 1 else "BANK"
    body = f'{{"retain_chunk_size": {LARGER_CHUNKS}}}'
    complain(
        f"A retain_chunk_size of {LARGER_CHUNKS} would save about {count(saved, 'token')}"
        f" ({share:.0%}).\nIt may yield fewer facts, and the bank's older documents are extracted"
        " again\nif they grow. To set it, with your key in a header if the server wants one:\n"
        f"  curl -X PUT {server}/v1/default/banks/{bank} \\\n"
        f"    -H 'Content-Type: application/json' -d '{body}'"
    )


def state_in_words(state: str) -> str:
    return {"awaiting_backfill": "not sent", "in_flight": "sending"}.get(state, state)


def say_left_out(backlog: Backlog) -> None:
    counts = backlog.counts
    rows = [
        (counts["copies"], "message", "copied by a fork or a resume; kept where first said"),
        (counts["filtered"], "part", "such as tool results and thinking (the `content` setting)"),
        (counts["secrets"], "secret", "replaced by [REDACTED:…]"),
        *((len(documents), "session", reason) for reason, documents in backlog.excluded.items()),
        (backlog.side_files, "file", "empty, or JSON that is no session of a known harness"),
        (backlog.up_to_date, "session", "with nothing new"),
        (backlog.by_peers["messages"], "message", "retained already by another tool"),
        (backlog.over_limit, "session", "beyond --max-tokens"),
    ]
    if rows := [row for row in rows if row[0]]:
        say("\nLeft out", bold=True)
        for number, noun, why in rows:
            say(f"  {count(number, noun):>15}  {why}")
    say_problems([describe(problem) for problem in backlog.problems])


def say_problems(problems: Sequence[Mapping[str, Any]]) -> None:
    if not problems:
        return
    lines = sum(problem["line"] is not None for problem in problems)
    amounts = [
        count(n, noun) for n, noun in ((lines, "line"), (len(problems) - lines, "file")) if n
    ]
    say(f"\nNot read: {' and '.join(amounts)}", bold=True)
    per_file = Counter(problem["file"] for problem in problems)
    firsts = {problem["file"]: problem for problem in reversed(problems)}
    for file in list(per_file)[:_MOST_LISTED]:
        problem, more = firsts[file], per_file[file] - 1
        place = f"{file}:{problem['line']}" if problem["line"] else file
        say(f"  {place}{f' and {more:,} more' if more else ''}\n    {_cause(problem)}")
    if len(per_file) > _MOST_LISTED:
        say(f"  and {count(len(per_file) - _MOST_LISTED, 'more file')}; see `status --json`")


def say_where_it_looked(sources: Sources) -> None:
    complain("No session files were found. It looked in:")
    for root in sources.roots:
        complain(f"  {root.path}")
    complain("Name a file or folder as PATH, or add it to `sources` in the settings.")


def say_outcome(outcome: Outcome) -> None:
    if outcome.retained:
        say(f"Retained {count(outcome.retained, 'session')} on the server.")
    if outcome.processing:
        say(f"The server is processing {count(outcome.processing, 'session')}.")


def require_delivered(outcome: Outcome) -> None:
    if outcome.is_complete:
        return
    causes = [f"{document_id}: {reason}" for document_id, reason in outcome.parked.items()]
    causes = [*causes[:_MOST_LISTED], *filter(None, [outcome.trouble])]
    raise SessiontailError(
        "".join(f"{cause.rstrip('.')}.\n" for cause in causes)
        + f"{count(outcome.queued + len(outcome.parked), 'session')} could not be delivered."
        " Everything is in the archive and stays queued:\n"
        "run this again, or leave it to the service."
    )


def require_named_files_read(backlog: Backlog, sources: Sources) -> None:
    """A stray file in a folder is only reported. One that the user named has to be read."""
    named = {root.path for root in sources.named}
    unread = [describe(p) for p in backlog.problems if p.path in named and not p.problem.line]
    if unread:
        raise SessiontailError("\n".join(f"{p['file']}: {_cause(p)}." for p in unread))


def _cause(problem: Mapping[str, Any]) -> str:
    if problem["kind"] not in ("misfit", "barren"):
        return str(problem["detail"])
    harness = f"{problem['harness']} {problem['harness_version'] or ''}".strip()
    is_built_in = any(adapter.name == problem["harness"] for adapter in BUILT_IN)
    step = "upgrade sessiontail" if is_built_in else f"check formats.{harness} in the settings"
    return f"{problem['detail']}. {harness} may have changed its format: {step}"
