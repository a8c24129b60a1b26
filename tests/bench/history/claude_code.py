"""A conversation as Claude Code 2.1.39 or 2.1.358 writes it."""

import re
from typing import Self

from bench.history.session import Json, Session, iso, text_block
from bench.history.source import Tool


class ClaudeCode(Session):
    harness, calls_per_turn, thinking_rate = "claude-code", 11, 0.55

    def begin(self) -> None:
        rng, parent = self.rng, self.parent
        folder = f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', self.cwd)}"
        if parent and self.relation == "subagent":
            self.id, self.agent = parent.id, f"a{rng.hex(16)}"
            stem = f"{folder}/{self.id}/subagents/agent-{self.agent}"
            self.path = f"{stem}.jsonl"
            if self.current:
                self.sidecars[f"{stem}.meta.json"] = {"agentType": "Explore", "spawnDepth": 1}
            return
        self.id = rng.uuid4()
        self.path = f"{folder}/{self.id}.jsonl"
        if not parent:
            return
        declared = rng.random() < 0.5  # /branch names its parent; --fork-session does not
        if not declared:
            self.note("queue-operation", operation="dequeue", timestamp=self.tick())
        for line in parent.history:
            copy = {k: v for k, v in line.items() if k != "forkedFrom"} | {"sessionId": self.id}
            if declared:
                copy["forkedFrom"] = {"sessionId": parent.id, "messageUuid": line["uuid"]}
            self.history.append(copy)
            self.write(copy)

    def note(self, kind: str, **fields: object) -> None:
        self.write({"type": kind, **fields, "sessionId": self.id})

    def entry(self, kind: str, body: Json, **after: object) -> None:
        """Key order is as recorded: `type` follows `message` in an assistant line."""
        head: Json = {"parentUuid": self.history[-1]["uuid"] if self.history else None}
        head |= {"isSidechain": bool(self.agent)} | ({"agentId": self.agent} if self.agent else {})
        where = {"userType": "external", "cwd": self.cwd, "sessionId": self.id}
        where |= {"version": "2.1.358" if self.current else "2.1.39", "gitBranch": "main"}
        late = kind in ("assistant", "attachment")
        core = body | {"type": kind} if late else {"type": kind} | body
        core |= {"uuid": self.rng.uuid4(), "timestamp": self.tick(), **after}
        self.history.append(head | core | where if self.current else head | where | core)
        self.write(self.history[-1])

    def user(self, content: object, **after: object) -> None:
        message = {"role": "user", "content": content}
        self.entry("user", {"message": message}, **after)
        if self.current:
            self.note("api-request-blob", hash=self.rng.hex(64), message=message)

    def assistant(self, blocks: list[Json]) -> None:
        """One line per block, all with the same message id and usage."""
        rng = self.rng
        usage = {
            "input_tokens": 3,
            "cache_creation_input_tokens": 900,
            "cache_read_input_tokens": 40_000,
            "cache_creation": {"ephemeral_5m_input_tokens": 900, "ephemeral_1h_input_tokens": 0},
            "output_tokens": rng.size(200, 1),
            "service_tier": "standard",
        }
        head: Json = {"model": "claude-opus-4-6", "id": f"msg_{rng.hex(24)}", "type": "message"}
        stop = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        request = f"req_{rng.hex(24)}"
        for block in blocks:
            message = head | {"role": "assistant", "content": [block], "stop_reason": stop}
            message |= {"stop_sequence": None, "usage": usage}
            self.entry("assistant", {"message": message, "requestId": request})

    def call(self, before: list[Json], name: str, args: Json, result: object, twin: Json) -> None:
        call = f"toolu_{self.rng.hex(24)}"
        self.assistant([*before, {"type": "tool_use", "id": call, "name": name, "input": args}])
        for _ in range(0 if self.current else self.rng.randrange(4)):
            output = self.rng.cut("log", self.rng.size(300, 1.6))
            data = {"type": "bash_progress", "output": output[-200:], "fullOutput": output}
            self.entry("progress", {"data": data, "parentToolUseID": call, "toolUseID": call})
        block = {"tool_use_id": call, "type": "tool_result", "content": result}
        self.user([block], toolUseResult=twin)

    def prompt(self, text: str, image: str | None) -> None:
        first = not self.history
        source = {"type": "base64", "media_type": "image/png", "data": image}
        self.user([text_block(text), {"type": "image", "source": source}] if image else text)
        if first and self.current:
            listing = self.rng.injected(4000)
            rendered = [{"content": f"<system-reminder>\n{listing}\n</system-reminder>"}]
            attachment = {"type": "skill_listing", "content": listing}
            self.entry("attachment", {"attachment": attachment}, rendered=rendered)
        if not self.agent:
            last = self.history[-1]["uuid"]
            snapshot = {"messageId": last, "trackedFileBackups": {}, "timestamp": iso(self.now)}
            self.write({"type": "file-history-snapshot", "messageId": last, "snapshot": snapshot})

    def respond(self, thinking: str | None, text: str | None, tool: Tool | None) -> None:
        rng = self.rng
        blocks: list[Json] = []
        if thinking:
            signature = rng.cut("base64", 400)
            blocks += [{"type": "thinking", "thinking": thinking, "signature": signature}]
        if text:
            blocks += [text_block(text)]
        if not tool:
            self.assistant(blocks)
            if not self.agent:
                self.entry("system", {"subtype": "turn_duration", "durationMs": 41_000})
            return
        path, result = f"{self.cwd}/{tool.target}", tool.output
        args: Json = {"file_path": path}
        twin: Json = {"filePath": path}
        match tool.kind:
            case "bash":
                args = {"command": tool.target, "description": rng.fill("{v} the {n}")}
                twin = {"stdout": result, "stderr": "", "interrupted": False, "isImage": False}
            case "read":
                rows = result.split("\n")
                twin = {"type": "text", "file": twin | {"content": result, "numLines": len(rows)}}
                result = "\n".join(f"{n:6}→{row}" for n, row in enumerate(rows, 1))
            case "edit":
                args |= {"old_string": tool.old, "new_string": tool.new}
                twin |= {"oldString": tool.old, "newString": tool.new}
                twin["originalFile"] = rng.cut("code", rng.size(14_000, 1.0, 400_000))
                twin["structuredPatch"] = [{"oldStart": 1, "lines": tool.new.split("\n")}]
            case _:
                args["content"] = tool.new
                twin |= {"type": "create", "content": tool.new, "structuredPatch": []}
        self.call(blocks, tool.kind.title(), args, result, twin)

    def delegate(self, child: Self, task: str, answer: str) -> None:
        args = {"description": "Explore the code", "prompt": task, "subagent_type": "Explore"}
        result = [text_block(answer)]
        twin = {"status": "completed", "prompt": task, "agentId": child.agent, "content": result}
        self.call([], "Agent" if self.current else "Task", args, result, twin)
        self.now = max(self.now, child.now)

    def compact(self, summary: str) -> None:
        last, self.history = self.history[-1]["uuid"], []
        self.entry(
            "system",
            {"subtype": "compact_boundary", "content": "Conversation compacted"},
            logicalParentUuid=last,
            compactMetadata={"trigger": "auto", "preTokens": 170_000},
        )
        opening = "This session is being continued from a previous conversation."
        self.user(f"{opening}\n{summary}", isVisibleInTranscriptOnly=True, isCompactSummary=True)
