"""A conversation as pi writes it."""

from bench.history.session import HOME, Json, Session, file_time, iso, text_block
from bench.history.source import Tool


class Pi(Session):
    harness, calls_per_turn, thinking_rate, has_subagents = "pi", 6, 0.2, False

    def begin(self) -> None:
        self.id = self.rng.uuid7(self.now)
        folder = f"-{self.cwd.replace('/', '-')}--"
        self.path = f".pi/agent/sessions/{folder}/{file_time(self.now)}_{self.id}.jsonl"
        header = {"type": "session", "version": 3, "id": self.id}
        header |= {"timestamp": iso(self.now), "cwd": self.cwd}
        if not self.parent:
            self.write(header)
            self.entry("model_change", provider="anthropic", modelId="claude-opus-4-5")
            self.entry("thinking_level_change", thinkingLevel="medium")
            if self.current:
                self.message("system", "", sections={"preamble": self.rng.injected(5000)})
            return
        self.write(header | {"parentSession": f"{HOME}/{self.parent.path}"})
        source = self.parent.history
        ends = [i for i, e in enumerate(source) if e.get("message", {}).get("stopReason") == "stop"]
        self.history = source[: self.rng.choice(ends) + 1]
        for entry in self.history:
            self.write(entry)

    def entry(self, kind: str, **fields: object) -> None:
        last = self.history[-1]["id"] if self.history else None
        head = {"type": kind, "id": self.rng.hex(8), "parentId": last, "timestamp": self.tick()}
        self.history.append(head | fields)
        self.write(self.history[-1])

    def message(self, role: str, content: object, **fields: object) -> None:
        body = {"role": role, "content": content, **fields, "timestamp": int(self.now * 1000)}
        self.entry("message", message=body)

    def prompt(self, text: str, image: str | None) -> None:
        images = [{"type": "image", "data": image, "mimeType": "image/png"}] if image else []
        self.message("user", [text_block(text), *images])

    def respond(self, thinking: str | None, text: str | None, tool: Tool | None) -> None:
        rng, call = self.rng, f"toolu_{self.rng.hex(24)}"
        blocks: list[Json] = []
        if thinking:
            signature = rng.cut("base64", 400)
            blocks += [{"type": "thinking", "thinking": thinking, "thinkingSignature": signature}]
        if text:
            blocks += [text_block(text)]
        if tool:
            arguments = {
                "bash": {"command": tool.target},
                "read": {"path": tool.target},
                "edit": {"path": tool.target, "oldText": tool.old, "newText": tool.new},
                "write": {"path": tool.target, "content": tool.new},
            }[tool.kind]
            blocks += [{"type": "toolCall", "id": call, "name": tool.kind, "arguments": arguments}]
        used = {"input": 3, "output": rng.size(200, 1), "cacheRead": 40_000, "cacheWrite": 900}
        cost = {name: count / 1e6 for name, count in used.items()} | {"total": 0.041}
        self.message(
            "assistant",
            blocks,
            api="anthropic-messages",
            provider="anthropic",
            model="claude-opus-4-5",
            usage=used | {"totalTokens": sum(used.values()), "cost": cost},
            stopReason="toolUse" if tool else "stop",
            responseId=f"msg_{rng.hex(24)}",
        )
        if tool:
            details = {"details": {"diff": f"-{tool.old}\n+{tool.new}"}} if tool.old else {}
            result = [text_block(tool.output)]
            self.message(
                "toolResult", result, toolCallId=call, toolName=tool.kind, **details, isError=False
            )

    def compact(self, summary: str) -> None:
        kept = self.history[-1]["id"]
        self.entry("compaction", summary=summary, firstKeptEntryId=kept, tokensBefore=170_000)
