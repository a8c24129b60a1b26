"""Words, and sentences with slots for them. `Source.word` says what each slot takes."""

# ruff: noqa: SIM905

NOUNS = """account adapter address archive audit backlog badge balance batch bucket budget
buffer build bundle cache campaign cart catalog certificate channel checkout client
cluster column comment config connection contract counter coupon cursor customer
dashboard deadline deploy device digest discount draft driver endpoint event export
feed filter fixture flag form gateway handler header hook image import index invoice
job journal label layout lease ledger limit listener locale lock logger mailer manifest
message metric migration model monitor node notice offset order owner page parser
partition payload payment permission pipeline plan plugin policy pool price profile
query queue quota receipt record refund region release replica report request retry
role route rule runner scheduler schema scope search session shard shipment snapshot
socket stream subscription supplier table task template tenant theme thread ticket
timeout timer topic transaction upload user vendor version view warehouse webhook
widget worker""".split()
VERBS = """add apply build cache check clean close collect compare convert copy create
decode delete drop encode export fetch filter find flush format handle import inline
load lock log map merge migrate move normalize open parse patch read refresh register
remove rename render replace reset resolve restore retry save scan send skip sort split
store sync test trim update validate verify wrap write""".split()
ADJECTIVES = """active async broken cached default duplicate empty expired failing final
flaky hidden idle invalid large legacy local missing nested new old optional partial
pending public raw remote shared slow stale strict temporary unused wrong""".split()
ASKS = """can you {v} the {j} {n} in {f}?
{i} fails when the {n} is {j}, please look into it.
I think we should {v} the {n} before we {v} the {n}.
why does {i} {v} the {n} twice?
No, keep the {n} as it is and only {v} the {j} {n}.
Add a test for the {j} {n} case, then {v} the {n}.
we decided last week to {v} every {n} after {d} days, so follow that.
CI is red on {f}, something about a {j} {n}.
I prefer one {n} per {n}; don't {v} them together.
The {n} takes {d} ms in production and that's too slow.
Zoë says the {n} shows “{j}” for 東京 and Malmö 🤔""".splitlines()
SAYS = """Let me {v} the {n} and see how `{i}` uses it.
The {n} is {j} because `{i}` does not {v} the {n} first.
Now I'll {v} the {j} {n} in `{f}`.
All {d} tests pass, including the one for the {j} {n}.
I found it: `{f}` tries to {v} the {n} while the {n} is still {j}.
That leaves the {n}, which we can {v} once the {n} is no longer {j}.
`{i}` is called from {d} places, so I kept its signature.
We could {v} the {n} instead, but then every {j} {n} would need its own {n}.
This cuts the time to {v} a {n} from {d} ms to {d} ms.
I did not {v} the {n}, since the {j} {n} depends on it.
The flow is {n} → {n} → {n}, and only the last step can {v} anything.
One risk remains: a {j} {n} may {v} the {n} too early.""".splitlines()
CODE = """def {i}({n}, {n}_id: int, *, {j}: bool = False):
    \"\"\"{v} the {j} {n} of a {n}.\"\"\"
    {n} = self.{i}({n}["{n}_id"], limit={d})
    if not {n}.is_{j} and len({n}s) > {d}:
        raise ValueError(f"cannot {v} {n}: {{{n}!r}}")
    for {n} in {i}({n}s):
        {n}.{v}("{j}", {n}={n})
    return {{"{n}": {n}, "{j}": True}}
    # {v} the {n} first, or the {n} stays {j}
    const {n} = await api.{i}({{ id: {n}.id }});
    }}
""".split("\n")
LOGS = """{f}:{d}:    {n} = {i}({n})
tests/test_{n}.py::test_{i} PASSED [{d}%]
INFO {n}.{n}: {v} {n} id={h} took={d}ms
WARNING {j} {n} in {f}, line {d}
{h} {v} the {j} {n}
 M {f}
\x1b[32m✓\x1b[0m should {v} a {j} {n} ({d} ms)""".splitlines()
STOCK = ["continue (mk_u00_cont)", "yes (mk_u00_yess)", "commit it (mk_u00_comm)"]
