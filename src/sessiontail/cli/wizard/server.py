"""Which server, and with which key."""

from collections.abc import Sequence

from sessiontail.cli.output import note, say
from sessiontail.cli.wizard.answers import Answers, enter
from sessiontail.drivers.set_up import servers
from sessiontail.errors import SessiontailError, SettingsError
from sessiontail.hindsight.errors import ServerError, UnauthorizedError
from sessiontail.peers.settings.peer import Places
from sessiontail.settings.profile import Invocation
from sessiontail.settings.server import Server

_HOW_TO_START = """\
No Hindsight was found. This starts one, given a key for its LLM:

  docker run -d --name hindsight --restart unless-stopped \\
    -p 127.0.0.1:8888:8888 -v hindsight-data:/home/hindsight/.pg0 \\
    -e HINDSIGHT_API_LLM_API_KEY=$OPENAI_API_KEY \\
    ghcr.io/vectorize-io/hindsight:latest

So does `uvx hindsight-embed configure`, without Docker.
"""


def settle_server(
    invocation: Invocation, answers: Answers, places: Places, imported: Server | None
) -> Server | None:
    """One that has just answered and taken its key, or None for the archive alone."""
    present = servers.in_settings(invocation)
    configured = [server for server in (imported, present) if server]
    if named := _named(invocation, answers):
        server = _with_own_key(named, invocation, answers, configured)
    elif answers.no_server:
        return None
    elif found := imported or _pick(invocation, answers, places, configured):
        server = found
    else:
        return None
    server = _with_key_in_effect(server, invocation, trusted=server == present)
    return _tried(server, invocation, answers)


def _named(invocation: Invocation, answers: Answers) -> Server | None:
    variable = invocation.override("hindsight.url")
    ambient = Server.checked(variable.value, variable.origin) if variable else None
    flagged = Server.checked(answers.url, "--url") if answers.url is not None else None
    if flagged and answers.no_server:
        raise SettingsError("--url and --no-server contradict each other. Give one.")
    if ambient and (answers.no_server or (flagged and flagged.url != ambient.url)):
        raise SettingsError(
            f"{ambient.origin} names {ambient.url}, and would beat the settings file. Unset it."
        )
    if answers.key_file and not (flagged or ambient):
        raise SettingsError("--key-file needs --url, to say which server the key is for.")
    return flagged or ambient


def _pick(
    invocation: Invocation, answers: Answers, places: Places, configured: Sequence[Server]
) -> Server | None:
    found = {server.url: server for server in configured}
    for server, answered in servers.probe(places):
        if answered:
            found.setdefault(server.url, server)
        else:
            note(
                f"{server.origin} does not answer at {server.url}."
                " `hindsight-embed [-p PROFILE] daemon start` starts it."
            )
    if not found:
        say(_HOW_TO_START)
    elsewhere, alone = "Another address, such as Hindsight Cloud's", "None: the local archive alone"
    choices = {f"{url} ({s.origin})": s for url, s in found.items()}
    labels = [*choices, alone, elsewhere]
    chosen = labels[answers.choose("Which server?", labels)]
    while chosen == elsewhere and (url := enter("Address (empty for none)")):
        try:
            return _with_own_key(Server.checked(url, "The address"), invocation, answers, [])
        except SettingsError as error:
            note(str(error))
    return choices.get(chosen)


def _with_own_key(
    named: Server, invocation: Invocation, answers: Answers, configured: Sequence[Server]
) -> Server:
    """The user named this server, and so means their own key for it."""
    if answers.key_file:
        return Server.checked(named.url, "--key-file", answers.key_file.read(10_000))
    if variable := invocation.override("hindsight.apiKey"):
        return Server.checked(named.url, variable.origin, variable.value, variable.origin)
    return next((each for each in configured if each.url == named.url and each.key), named)


def _with_key_in_effect(server: Server, invocation: Invocation, *, trusted: bool) -> Server:
    """A key in the environment goes to whichever server the settings name, in every command."""
    variable = invocation.override("hindsight.apiKey")
    if not variable or variable.value.strip() == server.key:
        return server
    if trusted:
        return Server.checked(server.url, variable.origin, variable.value, variable.origin)
    raise SettingsError(
        f"{variable.origin} is set, and every command would send that key to {server.url}.\n"
        f"Unset it, or, if it is that server's key, give --url {server.url}"
    )


def _tried(server: Server, invocation: Invocation, answers: Answers) -> Server:
    may_retype = answers.asks and not invocation.override("hindsight.apiKey")
    while True:
        try:
            note(servers.try_out(server))
            return server
        except ServerError as error:
            if isinstance(error, UnauthorizedError) and may_retype:
                say(f"{server.url} {'refused that key' if server.key else 'wants a key'}.")
                if key := enter("Key (not shown; empty to stop)", hidden=True):
                    server = Server.checked(server.url, "The key", key)
                    continue
            raise SessiontailError(
                f"{error}.\nNothing was written. Run this again once that is mended, or with\n"
                "--url for another server, or with --no-server for the local archive alone."
            ) from None
