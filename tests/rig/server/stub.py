"""Stands in for Hindsight's LLM: a fact for each line, no observations, a fixed reflection.

GET  /stats    calls, input_chars (whole prompts) and content_chars (document text), by kind
GET  /prompts  the last 100 extraction prompts
POST /faults   {"delay": seconds, "fail_on": "text in the prompt", "status": 500}; {} clears
"""

import json
import re
import sys
import threading
import time
from collections import Counter, defaultdict, deque

from rig.web import Response, WebServer

ANSWER = "Stub answer."


class Stub(WebServer):
    def __init__(self, port):
        super().__init__(port)
        self.lock = threading.Lock()
        self.counts = defaultdict(Counter)
        self.prompts = deque(maxlen=100)
        self.faults = {}

    def respond(self, request):
        match request.method, request.path:
            case "POST", "/v1/chat/completions":
                return self._complete(request.json())
            case "POST", "/faults":
                self.faults = request.json()
                return Response()
            case "GET", "/stats":
                return Response(body=self._stats())
            case "GET", "/prompts":
                return Response(body=list(self.prompts))
        return Response(404)

    def _stats(self):
        with self.lock:
            kinds = {kind: dict(counts) for kind, counts in self.counts.items()}
        names = ("calls", "input_chars", "content_chars")
        return {name: sum(k[name] for k in kinds.values()) for name in names} | {"kinds": kinds}

    def _complete(self, request):
        kind, chunk, answer = _reply_to(request)
        texts = [str(each.get("content") or "") for each in request["messages"]]
        size, faults = sum(map(len, texts)), self.faults
        with self.lock:
            self.counts[kind].update(calls=1, input_chars=size, content_chars=len(chunk))
            if kind == "extract":
                self.prompts.append(texts[-1])
        time.sleep(faults.get("delay", 0))
        if "fail_on" in faults and faults["fail_on"] in texts[-1]:
            return Response(faults.get("status", 500), {"error": {"message": "stub fault"}})
        content = answer if isinstance(answer, str) else json.dumps(answer)
        message = {"role": "assistant", "content": content}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        usage = {"prompt_tokens": size // 4, "completion_tokens": 1, "total_tokens": size // 4 + 1}
        envelope = {"id": "stub", "object": "chat.completion", "created": 0, "model": "stub"}
        return Response(body=envelope | {"choices": [choice], "usage": usage})


def _reply_to(request):
    """The kind of call, the document text in it, and the answer."""
    prompt = str(request["messages"][-1]["content"])
    if found := re.search(r"Extract facts from .*?\n(?:Content|Text):\n(.*)", prompt, re.DOTALL):
        lines = filter(str.strip, found[1].split("\n"))
        return "extract", found[1], {"facts": [_fact(line) for line in lines]}
    if prompt.startswith("Call `done`"):
        return "reflect", "", {"answer": ANSWER}
    if prompt.startswith("Call `"):
        return "reflect", "", {"query": "stub", "reason": "stub"}
    if prompt.startswith("Decide your next step"):
        return "reflect", "", {"call": {"name": "done", "arguments": {"answer": ANSWER}}}
    if "observation_about" in json.dumps(request):
        ids = dict.fromkeys(re.findall(r"\bF\d+\b", prompt))
        return "consolidate", "", {"facts": [{"fact_id": id, "kind": "momentary"} for id in ids]}
    return "other", "", {} if request.get("response_format") else ANSWER


def _fact(line):
    try:
        text = str(json.loads(line)["content"])
    except (ValueError, KeyError, TypeError):
        text = line
    unknown = dict.fromkeys(("when", "where", "who", "why"), "N/A")
    return {"what": text[:200], "fact_type": "world", "entities": [], **unknown}


if __name__ == "__main__":
    Stub(int(sys.argv[1])).serve_forever()
