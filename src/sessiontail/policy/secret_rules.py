"""The built-in rules, in RE2's syntax. Where two find the same secret, the earlier names it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from sessiontail.policy.secret_values import (
    is_key,
    is_opaque,
    is_password,
    is_strong_password,
    is_token,
    is_unquoted_password,
)
from sessiontail.policy.secret_vendors import VENDORS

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


# Tool calls arrive as JSON, where a quote is \" and a line break is \n.
_QUOTE = r"""\\*["'`]"""
_BREAK = r"(?:\s|\\+[nrt])"
_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*m|\\u00[0-9a-f]{2})"
_SAME_COMMAND = r"\b(?:[^\n|;&\\]|\\+[^n\\]|\\\\\\n)*?\s"

_QUOTED = (
    r"""[bru]?(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|`([^`\n]+)`"""
    r"""|\\+"((?:[^"\\\n]|\\\\[^"\\\n])+)\\+"|[“‘]([^“”‘’\n]+)[”’])"""  # noqa: RUF001
)
# Symbols count only near the start, so that a run of `a=b=c=…` is not read again from each name.
_BARE = r"([!#-&(-\[\]-_a-~\x{c0}-\x{52f}]{1,64}[\w+/.~%-]*=*)"
_ASSIGN = (
    rf"(?:{_QUOTE}\]?|\*\*)?[ \t]*(?::[ \t]*&?(?:[sS]tr(?:ing)?)[ \t]*=|:=|=>|[:=])(?:\*\* )?[ \t]*"
)
_PAIR = rf"{_QUOTE}(?:,|,?{_BREAK}+{_QUOTE}value{_QUOTE}:| +value=)[ \t]*"
_IS = r"(?:(?: (?:for|to|of|on) [^\n=:]{1,40}?)? (?:is|was)(?: now| still| set to)?:? | to | )"

_PASSWORD = r"(?i:pass(?:w(?:or)?d|phrase|code))"
_SHORT_PASSWORD = rf"(?:(?i:{_START}(?:pass|pw|psk)|pwd)|[a-z]Pass)"
_SECRET = r"(?i:secret(?:[_-]?key(?:_base)?)?)"
_TOKEN = (
    r"(?i:token|secret|credentials?|auth|passw(?:or)?d|secret_key_base|session_?id|(?:api|app|access"
    r"|account|admin|auth|client|encryption|licen[sc]e|master|private|secret|service|signing"
    r"|subscription)[ _.-]?key(?:-data)?)"
)
_OTHER_KEY = (
    r"(?i)(?:cache|dedup|foreign|hash|idempotency|lookup|object|partition|primary|pub|public|row"
    r"|s3|sort|storage|unique)[ _-]?key(?: is)?\W*$"
)
_SCHEME = r"(?i:bearer|basic|token|bot|ssws|(?:api-?)?key)"
_SUFFIX = r"(?:_?\d|(?i:_(?:prod|production|dev|staging|test|live|old|new|value|b64|base64)))?"

_BEGIN = r"-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_END = r"-{4,6} ?END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
_NO_EDGE = r"(?:-{0,3}[^-])*"
# Between a key's lines: breaks, string syntax, line numbers, diff signs, and headers.
_GAP = (
    rf"""(?:{_BREAK}|\\*["']|[,>#+]|\n-|\d+[→:]|\d+\t"""
    r"|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,60})"
)
_KEY_LINES = rf"{_BASE64}{{16,}}(?:{_GAP}+{_BASE64}{{16,}})*"


def _shape(name: str, hint: str, shape: str, is_secret: Test = is_key) -> Rule:
    """A secret that is known by its own looks."""
    return Rule(name, hint, f"{_START}({shape})", is_secret)


def _after(
    name: str, lead: str, quoted: Test, bare: Test, hint: str = "", unless: str = ""
) -> Rule:
    """A secret that is known by what leads up to it, with a test for each way to write it."""
    return Rule(name, hint or lead, f"(?:{lead})(?:{_QUOTED}|{_BARE})", quoted, bare, unless)


def _flag(program: str, flag: str) -> Rule:
    lead = rf"(?:{program}){_SAME_COMMAND}(?:{flag})"
    return _after("password", lead, is_password, _is_argument, hint=rf"(?:{program})\s")


def _is_argument(value: str) -> bool:
    """A password, and not the next flag or a container's ports."""
    return not re.match(r"-|[\d.]+:\d+", value) and is_password(value)


def _has_token(cookies: str) -> bool:
    return any(is_token(cookie.partition("=")[2]) for cookie in cookies.split(";"))


def _never(value: str) -> bool:
    return False


_PRIVATE_KEYS = (
    Rule("private-key", "PRIVATE KEY", f"({_BEGIN}{_NO_EDGE}{_BASE64}{{32}}{_NO_EDGE}{_END})"),
    # Output that was cut short has only one edge.
    Rule("private-key", "PRIVATE KEY", f"({_BEGIN}{_GAP}*{_KEY_LINES})"),
    Rule(
        "private-key", "PRIVATE KEY", f"({_BASE64}{{24}}{_KEY_LINES}{_GAP}*{_BASE64}*{_GAP}*{_END})"
    ),
    Rule("private-key", "Private-Lines", rf"Private-Lines: \d+{_BREAK}+({_KEY_LINES})"),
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
        rf"(?i:authorization)(?:{_ASSIGN}|{_PAIR}){_QUOTE}?{_SCHEME} ",
        is_strong_password,
        is_strong_password,
    ),
    _after(
        "authorization",
        rf"(?i:bearer +|authorization{_ASSIGN}{_QUOTE}?(?:\w+ )?)",
        is_token,
        is_token,
    ),
    Rule(
        "cookie",
        "(?i:cookie)|curl ",
        rf"(?:(?i:cookie)(?:{_ASSIGN}|{_PAIR})|--cookie[ =]|\s-b ){_QUOTE}?"
        r"""([\w.-]+=[^\s;"'`\\]*(?:; ?[\w.-]+=[^\s;"'`\\]*)*)""",
        _has_token,
    ),
)

_COMMANDS = (
    Rule(
        "password",
        r"curl\s",
        rf"curl{_SAME_COMMAND}(?:-[a-zA-Z]*[uU] ?|--(?:proxy-)?user[ =]){_QUOTE}?"
        r"""[\w.@$/{}-]*:([^\s"'`\\]+)""",
        is_password,
    ),
    Rule("token", r"curl\s", rf"\s(?:-u|--user) {_QUOTE}?([\w-]{{20,}}):", is_opaque),
    _flag("mysql(?:dump|admin|import|sh)?|mariadb(?:-dump)?", "-p"),
    _flag("sshpass|mongo(?:sh|dump|restore)?|(?:docker|podman|az|oc|registry) login", "-p ?"),
    _after("password", r"machine \S+\s+login \S+\s+password ", is_password, is_password, "login "),
    _flag("redis-cli", "-a "),
    _flag("sqlcmd|mosquitto_[ps]ub", "-P ?"),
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
    ),
)

_NAMED = (
    # In an environment variable even a plain word is a value; elsewhere it may be code.
    _after(
        "password",
        rf"(?:PASS(?:WORD|WD|PHRASE)|_PASS|_PWD|SECRET(?:_KEY)?){_SUFFIX}=|PASSWORD: "
        "|;(?:Password|Pwd)=",
        is_password,
        is_unquoted_password,
    ),
    _after("password", f"{_PASSWORD}{_SUFFIX}{_ASSIGN}", is_password, is_strong_password),
    Rule("password", "password[:=]", r"(?m)password(?:: |=)([a-z-]{6,})(?:\r?$|\\n)", is_password),
    _after(
        "password",
        rf"{_PASSWORD}(?:>|{_PAIR}|{_BREAK}+value: )|{_SHORT_PASSWORD}{_ASSIGN}",
        is_strong_password,
        is_strong_password,
    ),
    _after(
        "secret",
        f"(?:{_SECRET}|(?i:api_?key)|_TOKEN){_SUFFIX}{_ASSIGN}",
        is_strong_password,
        is_strong_password,
    ),
    _after(
        "token",
        f"(?:{_TOKEN}|(?i:_key|_pat)){_SUFFIX}(?:{_ASSIGN}|{_PAIR}|>|{_QUOTE}?{_BREAK}+value: )",
        is_token,
        is_token,
        unless=_OTHER_KEY,
    ),
)

_PROSE = (
    _after(
        "password",
        rf"(?:{_PASSWORD}|\bpwd?|requirepass){_IS}",
        is_strong_password,
        is_strong_password,
        hint=rf"(?:{_PASSWORD}|pwd?|requirepass) ",
    ),
    _after("password", f"{_PASSWORD} is:? ", is_password, _never),
    _after("token", f"{_TOKEN}(?: is:?| )? ", is_token, is_token),
    _after(
        "token",
        rf"(?i:key|token|secret)(?:{_ASSIGN}|{_IS}|:{_BREAK}+)",
        is_opaque,
        is_opaque,
        hint=r"""(?i:key|token|secret)[ :=\\"'*]""",
        unless=_OTHER_KEY,
    ),
)

RULES = (*_PRIVATE_KEYS, *_SHAPES, *_HTTP, *_COMMANDS, *_NAMED, *_PROSE)
