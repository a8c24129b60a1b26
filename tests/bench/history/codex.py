"""A conversation as Codex writes it: 0.120 copies a fork's history, and 0.177 refers to it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

from bench.history.session import Json, Session, dump, file_time, iso, text_block
from bench.history.source import Tool


@dataclass
class Codex(Session):
    harness = "codex"
    calls_per_turn = 12
    thinking_rate = 0.45

    ordinal: int = 0
    turn_id: str = ""
    tokens: Counter[str] = field(default_factory=Counter)
    prompts: list[Json] = field(default_factory=list)  # what a compaction repeats

    def begin(self) -> None:
        parent, stamp = self.parent, iso(self.now)
        self.id = self.rng.uuid7(self.now)
        name = f"rollout-{file_time(self.now)[:19]}-{self.id}.jsonl"
        self.path = f".codex/sessions/{stamp[:10].replace('-', '/')}/{name}"
        meta: Json = {"id": self.id, "timestamp": stamp, "cwd": self.cwd}
        meta |= {"originator": "codex-tui", "cli_version": "0.177.3" if self.current else "0.120.0"}
        meta |= {"source": "cli", "model_provider": "openai"}
        meta["base_instructions"] = {"text": self.rng.injected(14_000)}
        meta["git"] = {"commit_hash": self.rng.hex(40), "branch": "main"}
        if self.current:
            meta |= {"session_id": self.id, "history_mode": "paginated"}
        if parent and self.relation == "subagent":
            spawn = {"parent_thread_id": parent.id, "depth": 1, "agent_nickname": "Leibniz"}
            meta["source"] = {"subagent": {"thread_spawn": spawn}}
            if self.current:
                meta |= {"session_id": parent.id, "parent_thread_id": parent.id}
        elif parent:
            meta["forked_from_id"] = parent.id
            self.tokens, self.prompts = parent.tokens.copy(), parent.prompts.copy()
            if self.current:
                self.ordinal = meta["forked_from_ordinal_exclusive"] = parent.ordinal
                meta["history_base"] = {
                    "thread_id": parent.id,
                    "end_ordinal_exclusive": parent.ordinal,
                    "end_byte_offset": parent.size,
                }
        self.entry("session_meta", meta, stamp)
        if parent and self.relation == "fork" and not self.current:
            for line in parent.history:  # copied under the fork's own time
                self.now += 0.0002
                self.entry(line["type"], line["payload"], iso(self.now))

    def entry(self, kind: str, payload: Json, stamp: str | None = None) -> None:
        line: Json = {"timestamp": stamp or self.tick()}
        if self.current:
            line["ordinal"] = self.ordinal
            self.ordinal += 1
        self.history.append(line | {"type": kind, "payload": payload})
        self.write(self.history[-1])

    def event(self, kind: str, **fields: object) -> None:
        self.entry("event_msg", {"type": kind, **fields})

    def completed(self, kind: str, item_id: str, **fields: object) -> None:
        item = {"type": kind, "id": item_id, **fields}
        self.event("item_completed", thread_id=self.id, turn_id=self.turn_id, item=item)

    def item(self, kind: str, origin: list[str] | None = None, **fields: object) -> Json:
        payload: Json = {"type": kind}
        if self.current:
            payload["id"] = f"{'msg' if kind == 'message' else 'item'}_{self.rng.uuid7(self.now)}"
            kinds = {"content_item_kinds": origin} if origin else {}
            fields["internal_chat_message_metadata_passthrough"] = {"turn_id": self.turn_id} | kinds
        self.entry("response_item", payload | fields)
        return payload | fields

    def inject(self, role: str, origin: str, text: str) -> None:
        self.item("message", [origin], role=role, content=[text_block(text, "input_text")])

    def prompt(self, text: str, image: str | None) -> None:
        rng = self.rng
        self.turn_id = rng.uuid7(self.now)
        self.event("task_started", turn_id=self.turn_id, model_context_window=258_400)
        if not self.prompts:
            rules = rng.injected(3000)
            tag = "permissions instructions"
            self.inject("developer", "permissions.instructions", f"<{tag}>\n{rules}\n</{tag}>")
            guide = f"# AGENTS.md instructions for {self.cwd}\n\n"
            guide += f"<INSTRUCTIONS>\n{rules}\n</INSTRUCTIONS>"
            self.inject("user", "agents_md.instructions", guide)
            place = f"<environment_context>\n  <cwd>{self.cwd}</cwd>\n</environment_context>"
            self.inject("user", "environments.environment_context", place)
        context = {"turn_id": self.turn_id, "cwd": self.cwd, "approval_policy": "on-request"}
        self.entry("turn_context", context | {"model": "gpt-5.5", "summary": "none"})
        urls = [f"data:image/png;base64,{image}"] if image else []
        images = [{"type": "input_image", "image_url": url} for url in urls]
        content = [text_block(text, "input_text"), *images]
        origin = ["user.text"] + ["unknown"] * len(urls)
        self.prompts.append(self.item("message", origin, role="user", content=content))
        if self.current:
            block: Json = text_block(text) | {"text_elements": []}
            self.completed("UserMessage", rng.uuid7(self.now), content=[block])
        else:
            self.event("user_message", message=text, images=urls, local_images=[])

    def respond(self, thinking: str | None, text: str | None, tool: Tool | None) -> None:
        rng, phase = self.rng, "commentary" if tool else "final_answer"
        if thinking:
            summary = [text_block(thinking[-200:], "summary_text")]
            sealed = rng.cut("base64", 900 + len(thinking))
            self.item("reasoning", summary=summary, content=None, encrypted_content=sealed)
        if text:
            ids = {"id": f"msg_{rng.hex(24)}"} if self.current else {}
            if self.current:
                self.completed(
                    "AgentMessage", ids["id"], content=[text_block(text, "Text")], phase=phase
                )
            else:
                self.event("agent_message", message=text, phase=phase)
            content = [text_block(text, "output_text")]
            self.item("message", ["unknown"], **ids, role="assistant", content=content, phase=phase)
        if tool:
            self.run(tool)
        used = {"input_tokens": 41_000, "cached_input_tokens": 40_000}
        used |= {"output_tokens": rng.size(200, 1), "reasoning_output_tokens": 0}
        used["total_tokens"] = used["input_tokens"] + used["output_tokens"]
        self.tokens.update(used)
        info = {"total_token_usage": dict(self.tokens), "last_token_usage": used}
        self.event("token_count", info=info, rate_limits=None)
        if not tool:
            self.event("task_complete", turn_id=self.turn_id, last_agent_message=text)

    def run(self, tool: Tool) -> None:
        call = f"call_{self.rng.hex(24)}"
        if tool.new:
            change = f"-{tool.old}".replace("\n", "\n-") + f"\n{tool.new}".replace("\n", "\n+")
            patch = f"*** Begin Patch\n*** Update File: {tool.target}\n@@\n{change}\n*** End Patch"
            self.item("custom_tool_call", call_id=call, name="apply_patch", input=patch)
            self.item("custom_tool_call_output", call_id=call, output=tool.output)
            return
        command = tool.target if tool.kind == "bash" else f"sed -n '1,400p' {tool.target}"
        self.item(
            "function_call", name="exec_command", arguments=dump({"cmd": command}), call_id=call
        )
        end = {"command": ["/bin/bash", "-lc", command], "aggregated_output": tool.output}
        if self.current:
            self.completed("CommandExecution", call, **end, exit_code=0, status="completed")
        else:
            self.event("exec_command_end", call_id=call, **end, exit_code=0, status="completed")
        output = f"Wall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n{tool.output}"
        self.item("function_call_output", call_id=call, output=output)

    def delegate(self, child: Self, task: str, answer: str) -> None:
        call = f"call_{self.rng.hex(24)}"
        self.item(
            "function_call", name="spawn_agent", arguments=dump({"message": task}), call_id=call
        )
        self.item("function_call_output", call_id=call, output=dump({"agent_id": child.id}))
        self.now, call = max(self.now, child.now), f"call_{self.rng.hex(24)}"
        arguments, status = dump({"targets": [child.id]}), {child.id: {"completed": answer}}
        self.item("function_call", name="wait_agent", arguments=arguments, call_id=call)
        self.item("function_call_output", call_id=call, output=dump({"status": status}))

    def compact(self, summary: str) -> None:
        self.entry("compacted", {"message": summary, "replacement_history": self.prompts[-40:]})
