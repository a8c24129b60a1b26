"""Where a session's words may be left: on the server, and in the state."""

import json
import uuid


def own_word():
    """Letters alone, which no stemmer changes and no secret rule catches."""
    return "zq" + uuid.uuid4().hex[:10].translate(str.maketrans("0123456789", "ghijkmnpvw")) + "x"


def on_server(hindsight, bank=None):
    """The bank's documents, facts and operation payloads, as one text."""
    documents = hindsight.documents(bank)
    listed = hindsight.get("operations?limit=100", bank).get("operations", [])
    routes = [f"operations/{each['id']}?include_payload=true" for each in listed]
    answers = [hindsight.get(route, bank) for route in ["memories/list?limit=1000", *routes]]
    return json.dumps([documents, answers])


def in_state(machine):
    files = [*machine.state.iterdir(), *machine.config.parent.glob("choices.json")]
    return b"".join(file.read_bytes() for file in files).decode("latin-1")


def extractions(hindsight, word):
    """How many of the LLM's latest calls were shown a line with this word."""
    return sum(word in prompt.partition('{"role"')[2] for prompt in hindsight.prompts())
