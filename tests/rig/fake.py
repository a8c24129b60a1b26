"""Hindsight's delivery routes in memory, with the faults that the real server shows.

An operation runs when it is first polled, or at `work()`. Each meets the next of `outcomes`.
"""

import hashlib
import threading
import time
from collections import defaultdict, deque
from datetime import UTC, datetime
from urllib.parse import parse_qs, unquote, urlsplit

from rig.web import Response, WebServer

FAILS = "fails, and writes nothing"
FAILS_HALFWAY = "fails, with its text stored and its facts missing"
RUNS_TWICE = "is retried by the server after its commit"
HANGS = "stays processing until it is cancelled"
WAITS = "is still pending at this look"
VANISHES = "completes, but its document is deleted at once"


class FakeHindsight(WebServer):
    def __init__(self):
        super().__init__()
        self.version = "1.2.0"
        self.stores_text = True
        self.chunk_size = 3000
        self.redact = lambda text: text
        self.outcomes = deque()
        self.banks = defaultdict(dict)  # bank -> document id -> text
        self.tags = {}
        self.half_written = set()
        self.operations = {}
        self.items = []  # of the operations that it took
        self._lock = threading.RLock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def work(self):
        with self._lock:
            for operation in self.operations.values():
                self._run(operation)

    def respond(self, request):
        url = urlsplit(request.path)
        if url.path == "/version":
            return Response(200, {"api_version": self.version})
        bank, *route = map(unquote, url.path.removeprefix("/v1/default/banks/").split("/"))
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        with self._lock:
            return self._route(request, bank, route, query)

    def _route(self, request, bank, route, query):
        match request.method, *route:
            case "POST", "memories":
                return self._retain(bank, request.json())
            case "GET", "operations":
                return Response(200, {"operations": self._tasks(bank, query)})
            case "GET", "operations", id:
                return Response(200, self._status(id))
            case "DELETE", "operations", id, *erase:
                if (operation := self.operations.get(id.removesuffix("-child"))) and erase:
                    operation["payload"] = False
                elif operation and id.endswith("-child"):
                    operation["status"] = "cancelled"
                return Response()
            case "GET", "documents", id if id in self.banks[bank]:
                return Response(200, self._document(bank, id))
            case "DELETE", "documents", id if id in self.banks[bank]:
                del self.banks[bank][id]
                return Response()
            case "GET", "documents":
                return Response(200, self._page(bank, query))
            case "GET", "config":
                sizes = {"retain_chunk_size": self.chunk_size}
                return Response(200, {"config": sizes | {"store_document_text": self.stores_text}})
        return Response(404, {"detail": "Document not found"})

    def _retain(self, bank, body):
        [item], id = body["items"], body["operation_id"]
        if item["update_mode"] == "append" and not self.stores_text:
            return Response(400, {"detail": "append needs the stored text"})
        if id not in self.operations:
            self.operations[id] = {"bank": bank, "item": item, "status": "pending", "payload": True}
            self.operations[id]["moved_at"] = time.time()
            self.items.append(item)
        return Response(200, {"operation_id": id})

    def _status(self, id):
        if not (operation := self.operations.get(id)):
            return {"status": "not_found"}
        self._run(operation)
        status = operation["status"]
        error = "LLM call failed\nTraceback …" if status == "failed" else None
        child = {"operation_id": f"{id}-child", "status": status, "error_message": error}
        return {"status": status, "child_operations": [child] if operation["payload"] else []}

    def _tasks(self, bank, query):
        tasks = [
            {
                "id": f"{id}-child",
                "status": each["status"],
                "document_id": each["item"]["document_id"],
                "created_at": datetime.fromtimestamp(each["moved_at"], UTC).isoformat(),
            }
            for id, each in reversed(self.operations.items())
            if each["bank"] == bank and each["payload"]
            if query.get("status") in (None, each["status"])
        ]
        return tasks[int(query["offset"]) :][: int(query["limit"])]

    def _run(self, operation):
        if operation["status"] != "pending":
            return
        outcome = self.outcomes.popleft() if self.outcomes else None
        if outcome == WAITS:
            return
        item, documents = operation["item"], self.banks[operation["bank"]]
        id, appends = item["document_id"], item["update_mode"] == "append"
        for _ in range({FAILS: 0, HANGS: 0, RUNS_TWICE: 2}.get(outcome, 1)):
            before = [documents[id]] if appends and id in documents else []
            documents[id] = "\n".join([*before, self.redact(item["content"])])
            self.tags[id] = item["tags"]
            if outcome == FAILS_HALFWAY:
                self.half_written.add(id)
            elif not appends:
                self.half_written.discard(id)
        if outcome == VANISHES:
            del documents[id]
        statuses = {FAILS: "failed", FAILS_HALFWAY: "failed", HANGS: "processing"}
        operation["status"] = statuses.get(outcome, "completed")

    def _document(self, bank, id):
        text = self.banks[bank][id]
        return {
            "id": id,
            "content_hash": hashlib.sha256(text.encode()).hexdigest(),
            "original_text": text if self.stores_text else None,
            "tags": self.tags.get(id, []),
        }

    def _page(self, bank, query):
        documents = [self._document(bank, id) for id in self.banks[bank]]
        found = [
            each
            for each in documents
            if query.get("q", "") in each["id"] and query.get("tags") in (None, *each["tags"])
        ]
        start = int(query.get("offset", 0))
        return {"items": found[start : start + int(query.get("limit", 100))], "total": len(found)}
