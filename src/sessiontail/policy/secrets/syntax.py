"""The pieces that the secret rules are built from, in RE2's syntax."""

# Tool calls arrive as JSON, where a quote is \" and a line break is \n.
QUOTE = r"""\\*["'`]"""
BREAK = r"(?:\s|\\+[nrt])"
START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2}|\[[0-9;]*m|\\u00[0-9a-f]{2})"
SAME_COMMAND = r"\b(?:[^\n|;&\\]|\\+[^n\\]|\\\\\\n)*?\s"

QUOTED = (
    r"""[bru]?(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|`([^`\n]+)`"""
    r"""|\\+"((?:[^"\\\n]|\\\\[^"\\\n])+)\\+"|[“‘]([^“”‘’\n]+)[”’])"""  # noqa: RUF001
)
# Symbols count only near the start, so that a run of `a=b=c=…` is not read again from each name.
BARE = r"([!#-&(-\[\]-_a-~\x{c0}-\x{52f}]{1,64}[\w+/.~%-]*=*)"
ASSIGN = (
    rf"(?:{QUOTE}\]?|\*\*)?[ \t]*(?::[ \t]*&?(?:[sS]tr(?:ing)?)[ \t]*=|:=|=>|[:=])(?:\*\* )?[ \t]*"
)
PAIR = rf"{QUOTE}(?:,|,?{BREAK}+{QUOTE}value{QUOTE}:| +value=)[ \t]*"
CELL = r" +\| +"
FALLBACK = rf"(?:{QUOTE}[)\]])? (?:or|\|\||\?\?) "
IS = r"(?:(?: (?:for|to|of|on) [^\n=:]{1,40}?)? (?:is|ist|was)(?: now| still| set to)?:? | to | )"

PASSWORD = r"(?i:pass(?:w(?:or)?[dt]|phrase|code))"
SHORT_PASSWORD = rf"(?:(?i:{START}(?:pass|pw|psk)|pwd)|[a-z]Pass)"
SECRET = r"(?i:secret(?:[_-]?key(?:_base)?)?)"
TOKEN = (
    r"(?i:token|secret|credentials?|auth|passw(?:or)?d|secret_key_base|session_?id|(?:api|app|access"
    r"|account|admin|auth|client|encryption|licen[sc]e|master|private|secret|service|signing"
    r"|subscription)[ _.-]?key(?:-data)?)"
)
OTHER_KEY = (
    r"(?i)(?:cache|dedup|foreign|hash|idempotency|lookup|object|partition|primary|pub|public|row"
    r"|s3|sort|storage|unique)[ _-]?key(?: is)?\W*$"
)
KEYWORD = "(?i:key|token|secret)"
LONE_WORD = r"""(?:^|[\s"'`])(\w[\w+/-]{19,}=*)"""
SCHEME = r"(?i:bearer|basic|token|bot|ssws|(?:api-?)?key)"
SUFFIX = r"(?:_?\d|(?i:_(?:prod|production|dev|staging|test|live|old|new|value|b64|base64)))?"
TOKEN_NAME = f"(?:{TOKEN}|(?i:_key|_pat)){SUFFIX}"

BEGIN = r"-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
END = r"-{4,6} ?END [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}"
BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
NO_EDGE = r"(?:-{0,3}[^-])*"
# Between a key's lines: breaks, string syntax, line numbers, diff signs, and headers.
GAP = (
    rf"""(?:{BREAK}|\\*["']|[,>#+]|\n-|\d+[→:]|\d+\t"""
    r"|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{1,60})"
)
KEY_LINES = rf"{BASE64}{{16,}}(?:{GAP}+{BASE64}{{16,}})*"
