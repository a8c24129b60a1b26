"""Sessions that memory tools start in any harness. Retaining them feeds a bank its own output."""

import re

_FOLDERS = {
    r"[/\\]hindsight-claude-code-[^/\\]*[/\\]?$": "a model call of the Hindsight server",
    r"[/\\]\.claude-mem[/\\]observer-sessions\b": "an observer run of claude-mem",
}
_OPENINGS = {
    "You are performing a one-time structural survey of THIS repository": "Hindsight's survey",
}


def upkeep_of(cwd: str | None, first_prompt: str) -> str | None:
    by_folder = (what for pattern, what in _FOLDERS.items() if re.search(pattern, cwd or ""))
    by_prompt = (what for start, what in _OPENINGS.items() if first_prompt.startswith(start))
    return next(by_folder, None) or next(by_prompt, None)
