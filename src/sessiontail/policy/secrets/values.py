"""Tells a secret from the code, words and placeholders that stand in the same places.

The surer the context, the more its test accepts: from `is_opaque` after a mere "key", to
`is_password` after "--password".
"""

import math
import re
from collections import Counter

# These stay strings, for `re` to compile on first use: most runs never need them.
_STAND_IN = (
    r"(?i)x{5}|\*{4}|\*{3}$|=%s|\.{3}|…|•|example|placeholder|redacted|change[_-]?(?:me|this)"
)
_TEMPLATE = (
    r"\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+(?:[A-Z][a-z]+)*|\d)(?:$|[-/:.\[])|\$\([a-z<]|\$env:"
    r"|%(?:s\b|\(\w+\)s|\w+%$)|[<\[{(][A-Za-z_ .:|/-]*[>\]})]?$"
    r"|.*?(?:\$\{\w+(?:[}:.]|$)|(?:\$?\{\{|<%=)(?:$|[ .]|[a-z_]{3})|\{[a-z_.()]{3,}(?:\}|$))"
    r"|(?i:(?:your|insert|enter|replace)[ _-]|your[a-z]+$|x+$)"
)
_LOCATION = (
    r"[a-z][a-z0-9+]*://|arn:|(?:~|\.\.?|/[a-z_.]{3,}|/Users)/|[A-Z]:\\"
    r"|[\w./-]+\.(?:json|ya?ml|toml|txt|pem|key|env|p12|html|md|py|[jt]sx?)$"
)
_CODE = r"[-*&!(\[{]*[A-Za-z_$][\w$]*(?:!?[(\[<]|(?:[?!]?\.|::|->)[A-Za-z_$])[^#%^~@]*$"
_NOT_A_PASSWORD = (
    r"(?i)[a-z_. -]*(?:pass(?:w(?:or)?d|phrase)?|pwd|secret|token|key)s?(?:[_. -][a-z_. -]*|str)?:?"
    r"|(?:.* )?(?:password|must|invalid) .*"
    r"|none|null|true|false|undefined|string|bytes|bool(?:ean)?|text|required|optional|empty"
    r"|hidden|value|test|dummy|fake|prompt|stdin|unset|auto|incorrect|invalid|missing"
    r"|flag|option|argument|parameter|instead|with|when|from|that|will|does|and/or"
)
_NAME = (
    r"(?:[a-z]+\d{0,2}[_.-])+[a-z]+\d{0,2}|(?:[A-Z]+\d{0,2}_)+[A-Z]+\d{0,2}"
    r"|\w+(?:Auth|Key|Token)"
)
_TERM = r"(?i)\(?(?:(?:sha|base|utf|argon|oauth|pbkdf|aes|rsa)-?\d+|0x\w{1,8})"
_PLAIN_CODE = r"(?:[a-z_.]{2,}|None)(?:[(\[][-:\d]*(?:$|[)\]])|\)[.\[])|[a-z]\w+\.[a-z]\w+\("
_ID = r"(?:call|toolu|msg|req|resp|cus|pk|pi|sha\d+)[_-]|\w+/[a-z_-]{3,}/"
_PIECE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_WORD = r"(?i)(?!.*[^aeiouy]{5})(?=.*[aeiouy])[a-z]{2,20}"
_NEXT_FIELD = r"[&;,][A-Za-z_][a-z_A-Z]{2,30}[=:]|</"
_ENOUGH = 200  # Characters that decide any question here.


def bare_value(text: str) -> str:
    """An unquoted value, less the next field of a query and the punctuation of a sentence."""
    return re.split(_NEXT_FIELD, text, maxsplit=1)[0].rstrip(".,;:)]}>")


def is_opaque(value: str) -> bool:
    """Long and random, and not a hash, a UUID or an API's id."""
    mixed_case = value not in (value.lower(), value.upper())
    return len(value) >= 20 and mixed_case and not re.match(_ID, value) and is_token(value)


def is_token(value: str) -> bool:
    """Made by a machine: varied, and not built from words."""
    value = value[:_ENOUGH]
    return (
        len(value) >= 12
        and not re.search(r"[ \\]|\[.*\w-\w", value)  # Prose, or a regular expression.
        and _entropy(value) >= 2.5
        and not re.fullmatch(_NAME, value)
        and not _is_reference(value)
        and not _is_code(value)
        and not _is_words(value)
    )


def is_strong_password(value: str) -> bool:
    """Could not be a word or a variable's name: `hunter2`, but not `expired` or `new_value`."""
    value = value[:_ENOUGH]
    if len(value) < 6 or not is_password(value) or _is_code(value):
        return False
    if re.fullmatch(_TERM, value) or re.fullmatch(r"(?:[a-z]+\d{0,2}_)+[a-z]+\d?", value):
        return False
    return bool(re.search(r"\d|\w[!@#$%^&*+]", value)) or (len(value) >= 8 and not _is_words(value))


def is_unquoted_password(value: str) -> bool:
    return is_password(value) and not _is_code(value[:_ENOUGH])


def is_password(value: str) -> bool:
    """Anything that somebody could have chosen."""
    value = value[:_ENOUGH]
    return (
        len(value) >= 4
        and any(character.isalnum() for character in value)
        and value == value.strip()
        and not _is_reference(value)
        and not re.fullmatch(_NOT_A_PASSWORD, value)
    )


def is_key(value: str) -> bool:
    """For a value with a vendor's prefix: not the `sk-xxxx` of a manual, nor a long slug."""
    body = value[4:_ENOUGH]
    is_slug = ("-" in body or "_" in body) and _is_words(body)
    return not is_slug and not re.search("[xX]{8}|EXAMPLE", body)


def _is_reference(value: str) -> bool:
    if re.search(_STAND_IN, value) or re.match(_TEMPLATE, value):
        return True
    return bool(re.match(_LOCATION, value))


def _is_code(value: str) -> bool:
    """A call, an index or an attribute. A random password can start like one, but not go on so."""
    if re.match(_PLAIN_CODE, value):
        return True
    return bool(re.match(_CODE, value)) and _is_steady(re.findall(_PIECE, value), 2.6)


def _is_words(value: str) -> bool:
    pieces = re.findall(_PIECE, value)
    in_words = sum(len(piece) for piece in pieces if re.fullmatch(_WORD, piece))
    return in_words >= 0.7 * sum(map(len, pieces)) and _is_steady(pieces, 3.3)


def _is_steady(pieces: list[str], mean_length: float) -> bool:
    """Random text changes case, or turns to digits, about every second character."""
    numbers = sum(piece.isdigit() for piece in pieces)
    return numbers <= 2 and sum(map(len, pieces)) >= mean_length * len(pieces)


def _entropy(value: str) -> float:
    """Shannon entropy, in bits a character."""
    shares = (count / len(value) for count in Counter(value).values())
    return -sum(share * math.log2(share) for share in shares)
