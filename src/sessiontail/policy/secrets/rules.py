"""The built-in rules, in RE2's syntax. Where two find the same secret, the earlier names it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from sessiontail.policy.secrets import syntax as s
from sessiontail.policy.secrets.values import (
    is_key,
    is_opaque,
    is_password,
    is_strong_password,
    is_token,
    is_unquoted_password,
)
from sessiontail.policy.secrets.vendors import VENDORS

Test = Callable[[str], bool]


class Rule(NamedTuple):
    name: str
    # A short pattern that is in every match. All hints run as one automaton, which long repeats
    # would slow a hundredfold.
    hint: str
    pattern: str  # The one group that takes part in a match is the secret.
    is_secret: Test = bool
    is_bare_secret: Test | None = None  # If set, it judges the last group: an unquoted value.
    unless_after: str = ""  # What clears a value when the text before it ends so.


def _shape(name: str, hint: str, shape: str, is_secret: Test = is_key) -> Rule:
    """A secret that is known by its own looks."""
    return Rule(name, hint, f"{s.START}({shape})", is_secret)


def _after(
    name: str, lead: str, quoted: Test, bare: Test, hint: str = "", unless: str = ""
) -> Rule:
    """A secret that is known by what leads up to it, with a test for each way to write it."""
    return Rule(name, hint or lead, f"(?:{lead})(?:{s.QUOTED}|{s.BARE})", quoted, bare, unless)


def _flag(program: str, flag: str) -> Rule:
    lead = rf"(?:{program}){s.SAME_COMMAND}(?:{flag})"
    return _after("password", lead, is_password, _is_argument, hint=rf"(?:{program})\s")


def _is_argument(value: str) -> bool:
    """A password, and not the next flag or a container's ports."""
    return not re.match(r"-|[\d.]+:\d+", value) and is_password(value)


def _has_token(cookies: str) -> bool:
    return any(is_token(cookie.partition("=")[2]) for cookie in cookies.split(";"))


def _never(value: str) -> bool:
    return False


_PRIVATE_KEYS = (
    Rule("private-key", "PRIVATE KEY", f"({s.BEGIN}{s.NO_EDGE}{s.BASE64}{{32}}{s.NO_EDGE}{s.END})"),
    # Output that was cut short has only one edge.
    Rule("private-key", "PRIVATE KEY", f"({s.BEGIN}{s.GAP}*{s.KEY_LINES})"),
    Rule(
        "private-key",
        "PRIVATE KEY",
        f"({s.BASE64}{{24}}{s.KEY_LINES}{s.GAP}*{s.BASE64}*{s.GAP}*{s.END})",
    ),
    Rule("private-key", "Private-Lines", rf"Private-Lines: \d+{s.BREAK}+({s.KEY_LINES})"),
    _shape(
        "private-key", "LS0tLS1C", r"LS0tLS1CRUdJTiB(?:QUklW|SU0EgUFJJ|FQyBQUkl|PUEVOU1NI)[\w+/=]+"
    ),
)

_SHAPES = (
    *(_shape(name, start, f"(?:{start}){rest}") for name, start, rest in VENDORS),
    _shape("jwt", "eyJ", r"eyJ[\w=-]{10,}\.[\w=-]*(?:\.[\w-]+)+", bool),
    _shape("terraform-token", r"\.atlasv1\.", r"\w{14}\.atlasv1\.[\w=-]{60,}"),
    _shape("mailchimp-key", r"-us\d", r"[0-9a-f]{32}-us\d\d?"),
    _shape("airtable-token", r"pat\w{14}\.", r"pat\w{14}\.[0-9a-f]{64,}"),
    _shape("discord-token", r"\.G[\w-]{5}\.", r"[MNO][\w-]{23,27}\.G[\w-]{5}\.[\w-]{27,}"),
    Rule("telegram-token", r"\d:AA", r"(\d{8,12}:AA[\w-]{32,})", is_key),
)

_HTTP = (
    Rule(
        "webhook",
        r"hooks\.slack\.com|/api/webhooks/|/webhookb2/",
        r"(?:hooks\.slack\.com/[a-z]+|discord(?:app)?\.com/api/webhooks|office\.com/webhookb2)"
        r"/([\w+/@-]{30,})",
        is_key,
    ),
    Rule("webhook", r"hooks\.zapier", r"hooks\.zapier\.com/hooks/catch/(\w+/\w+)"),
    Rule("url-password", r"://\S*@", r"""://[^\s/:"'`]*:([^\s/"`\\]+)@""", is_password),
    # With a slash in it, a password differs from a port and a path only by its first letters.
    Rule("url-password", r"://\S*@", r"://[\w.-]+:(\d*[A-Za-z+][\w+/=]+)@", is_token),
    Rule("url-password", r"://\S*@", r"://([\w.~-]{20,})(?::[\w-]*)?@", is_token),
    Rule("url-password", r"@tcp\(", r"\w:([^\s:\"'`]+)@tcp\(", is_password),
    Rule(
        "url-signature", "(?i:sig|signature)=", r"[?&;-](?i:sig|signature)=([\w%+/=-]+)", is_token
    ),
    _after(
        "authorization",
        rf"(?i:authorization)(?:{s.ASSIGN}|{s.PAIR}){s.QUOTE}?{s.SCHEME} ",
        is_strong_password,
        is_strong_password,
    ),
    _after(
        "authorization",
        rf"(?i:bearer +|authorization{s.ASSIGN}{s.QUOTE}?(?:\w+ )?)",
        is_token,
        is_token,
    ),
    Rule(
        "cookie",
        "(?i:cookie)|curl ",
        rf"(?:(?i:cookie)(?:{s.ASSIGN}|{s.PAIR})|--cookie[ =]|\s-b ){s.QUOTE}?"
        r"""([\w.-]+=[^\s;"'`\\]*(?:; ?[\w.-]+=[^\s;"'`\\]*)*)""",
        _has_token,
    ),
)

_COMMANDS = (
    Rule(
        "password",
        r"curl\s",
        rf"curl{s.SAME_COMMAND}(?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =]){s.QUOTE}?"
        r"""[\w.@$/{}-]*:([^\s"'`\\]+)""",
        is_password,
    ),
    Rule("token", r"curl\s", rf"\s(?:-u|--user) {s.QUOTE}?([\w-]{{20,}}):", is_opaque),
    _flag("mysql(?:dump|admin|import|sh)?|mariadb(?:-dump)?", "-p"),
    _flag("sshpass|mongo(?:sh|dump|restore)?|(?:docker|podman|az|oc|registry) login", "-p ?"),
    _after("password", r"machine \S+\s+login \S+\s+password ", is_password, is_password, "login "),
    Rule(
        "password",
        "sudo -S",
        rf"""echo {s.QUOTE}?([^\s"'\\]+){s.QUOTE}? ?\| ?sudo -S""",
        is_password,
    ),
    _flag("redis-cli", "-a "),
    _flag("zip|sqlcmd|mosquitto_[ps]ub", "-P ?"),
    _flag("ldap(?:search|add|modify)", "-w ?"),
    _after(
        "password",
        r"--(?:(?:[a-z]{3,}-|db-)*pass(?:word|wd|phrase)|pass)[ =]"
        r"|-(?:store|key|require)pass |-pass(?:in|out)? pass:",
        is_password,
        _is_argument,
    ),
    _after(
        "password",
        r"(?:PASSWORD|(?i:identified (?:with \w+ )?by|(?:with|login|encrypted) password)) ",
        is_password,
        _never,
        unless="`$",
    ),
)

_NAMED = (
    # In an environment variable even a plain word is a value; elsewhere it may be code.
    _after(
        "password",
        rf"(?:PASS(?:WORD|WD|PHRASE)|_PASS|_PWD|SECRET(?:_KEY)?){s.SUFFIX}=|PASSWORD: "
        "|;(?:Password|Pwd)=",
        is_password,
        is_unquoted_password,
    ),
    _after("password", f"{s.PASSWORD}{s.SUFFIX}{s.ASSIGN}", is_password, is_strong_password),
    Rule("password", "password[:=]", r"(?m)password(?:: |=)([a-z-]{6,})(?:\r?$|\\n)", is_password),
    _after(
        "password",
        rf"{s.PASSWORD}(?:>|{s.CELL}|{s.BREAK}+value: )|{s.SHORT_PASSWORD}{s.ASSIGN}",
        is_strong_password,
        is_strong_password,
    ),
    _after(
        "password",
        rf"{s.PASSWORD}(?:{s.PAIR}|\(|{s.FALLBACK})"
        rf"|(?i:auth)(?:=|: )?[(\[]{s.QUOTE}[\w.@-]+{s.QUOTE}, ?",
        is_strong_password,
        _never,
    ),
    _after(
        "secret",
        f"(?:{s.SECRET}|(?i:api_?key)|_TOKEN){s.SUFFIX}{s.ASSIGN}",
        is_strong_password,
        is_strong_password,
    ),
    _after(
        "token",
        f"{s.TOKEN_NAME}"
        rf"(?:{s.ASSIGN}|>|{s.CELL}|:{s.BREAK}+|{s.QUOTE}?{s.BREAK}+value: )|[?&]key=",
        is_token,
        is_token,
        unless=s.OTHER_KEY,
    ),
    _after(
        "token",
        rf"{s.TOKEN_NAME}(?:{s.PAIR}|\(|{s.FALLBACK})",
        is_token,
        _never,
        unless=s.OTHER_KEY,
    ),
)

_PROSE = (
    _after(
        "password",
        rf"(?:{s.PASSWORD}|\bpwd?|requirepass){s.IS}",
        is_strong_password,
        is_strong_password,
        hint=rf"(?:{s.PASSWORD}|pwd?|requirepass) ",
    ),
    _after("password", f"{s.PASSWORD} is:? ", is_password, _never),
    _after("token", f"{s.TOKEN}(?: is:?| )? ", is_token, is_token),
    _after(
        "token", f"{s.KEYWORD}(?:{s.ASSIGN}|:{s.BREAK}+)", is_opaque, is_opaque, unless=s.OTHER_KEY
    ),
    Rule(
        "token",
        s.KEYWORD,
        rf"{s.KEYWORD}\b[^\n=]{{0,40}}?{s.LONE_WORD}",
        is_opaque,
        None,
        s.OTHER_KEY,
    ),
    Rule(
        "token",
        s.KEYWORD,
        rf"{s.LONE_WORD}{s.QUOTE}? (?:as|is|for) (?:\w+ ){{0,3}}{s.KEYWORD}",
        is_opaque,
    ),
)

RULES = (*_PRIVATE_KEYS, *_SHAPES, *_HTTP, *_COMMANDS, *_NAMED, *_PROSE)
