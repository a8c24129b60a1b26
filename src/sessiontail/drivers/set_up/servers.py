"""Finds a Hindsight, tries it, and prepares a new bank on it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, suppress

from sessiontail.errors import SettingsError
from sessiontail.hindsight.client import Client
from sessiontail.hindsight.errors import ServerError
from sessiontail.peers.settings import embed
from sessiontail.peers.settings.peer import Places
from sessiontail.policy.redact import Redactor
from sessiontail.settings.files import read_json5, validate
from sessiontail.settings.profile import Invocation, Profile
from sessiontail.settings.schema import Hindsight
from sessiontail.settings.server import Server

USUAL_URL = "http://localhost:8888"
MISSION = (
    "These are coding sessions between a developer and an agent. Keep what will still matter in a"
    " later session: decisions and their reasons, the developer's preferences and corrections,"
    " conventions, how the project is built, tested and deployed, the causes and fixes of bugs,"
    " and approaches that failed. Name the project, and files, commands and versions exactly."
    " Leave out routine steps, progress reports and plans that were dropped."
)


def in_settings(invocation: Invocation) -> Server | None:
    """What the settings file itself names, even if the rest of it is wrong."""
    with suppress(SettingsError):
        file = invocation.config_file
        named = validate(Hindsight, read_json5(file).get("hindsight", {}), file)
        if named.url:
            return Server(named.url, "the present settings", named.key)
    return None


def in_effect(profile: Profile) -> Server | None:
    url, key = profile.server, profile.settings.hindsight.key
    return Server(url, "the settings", key) if url else None


def probe(places: Places) -> Iterator[tuple[Server, bool]]:
    """hindsight-embed's servers and whether each answers, then the usual address if it does."""
    profiles = list(embed.servers(places))
    yield from ((server, _answers(server.url)) for server in profiles)
    known = {server.url.replace("//127.0.0.1:", "//localhost:") for server in profiles}
    if USUAL_URL not in known and _answers(USUAL_URL):
        yield Server(USUAL_URL, "running on this machine"), True


def try_out(server: Server) -> str:
    """A sentence on it, if it is new enough and takes the key."""
    with _connect(server.url, server.key) as client:
        version = client.quote(client.require_version())
        client.require_key()
    entry = "takes the key" if server.key else "needs no key"
    return f"{server.url} runs Hindsight {version}, and {entry}."


def is_new_bank(server: Server, bank: str) -> bool:
    with _connect(server.url, server.key) as client:
        return not client.has_bank(bank)


def create_bank(server: Server, bank: str) -> bool:
    """With the mission. False if someone has made it meanwhile: it then stays as it is."""
    with _connect(server.url, server.key) as client:
        if client.has_bank(bank):
            return False
        client.set_retain_mission(bank, MISSION)
        return True


def _answers(url: str) -> bool:
    """Asked without a key: anything may be listening there."""
    with suppress(ServerError), _connect(url, None) as client:
        client.version()
        return True
    return False


def _connect(url: str, key: str | None) -> AbstractContextManager[Client]:
    redactor = Redactor([], [], [key] if key else [])
    return closing(Client(url, key, redactor.clean))
