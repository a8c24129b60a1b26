"""As much of a Hindsight as `setup` and `doctor` meet: its version, its key and its banks."""

from urllib.parse import parse_qsl, unquote, urlsplit

from rig.relay import Relay
from rig.web import Response


class Reception(Relay):
    def __init__(self, key=None):
        super().__init__()
        self.key, self.version, self.banks = key, "1.2.0", {}

    @property
    def keys_seen(self):
        headers = (request.headers.get("authorization") for request in self.requests)
        return {header.removeprefix("Bearer ") for header in headers if header}

    def respond(self, request):
        self.requests.append(request)
        url = urlsplit(request.path)
        if url.path == "/version":
            return Response(200, {"api_version": self.version})
        if self.key and request.headers.get("authorization") != f"Bearer {self.key}":
            return Response(401, {"detail": "Invalid API key"})
        if url.path == "/v1/default/banks":
            query = dict(parse_qsl(url.query))
            names = [name for name in self.banks if query.get("q", "") in name]
            page = names[int(query.get("offset", 0)) :][: int(query["limit"])]
            return Response(200, {"banks": [{"bank_id": n} for n in page], "total": len(names)})
        if request.method == "PUT":
            self.banks[unquote(url.path.rpartition("/")[2])] = request.json()
            return Response()
        return Response(404, {"detail": "No such bank"})
