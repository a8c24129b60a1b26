"""Each part with what its message and its session say of it. The file's other tables hold keys."""

from sessiontail.model import Rows

_WEEK_SECONDS = 7 * 24 * 3600


def _field(row: str, path: str, function: str = "json_extract") -> str:
    """One damaged row must not fail the whole query."""
    return f"CASE WHEN json_valid({row}.data) THEN {function}({row}.data, '$.{path}') END"


_ROLE = _field("m", "role")
# A fork has new ids and no link, but its copies keep their time.
_COPY = "m.time_created < s.time_created"

_FINISHED = f"""coalesce(CASE
    WHEN {_field("p", "type")} = 'tool'
        THEN {_field("p", "state.status")} NOT IN ('pending', 'running')
    WHEN {_field("p", "type")} IN ('text', 'reasoning') AND {_ROLE} = 'assistant'
        THEN {_field("p", "time.end")} IS NOT NULL
            OR {_field("m", "time.completed")} IS NOT NULL
            OR {_field("m", "error")} IS NOT NULL
    END, 1)"""

# After a crash nothing closes a part. But the session may go on, or time may pass.
_ABANDONED = f"""(p.time_updated < (strftime('%s', 'now') - {_WEEK_SECONDS}) * 1000
    OR {_field("p", "type")} != 'tool' AND EXISTS (
        SELECT 1 FROM message later
        WHERE later.session_id = s.id AND later.time_created > m.time_created
            AND {_field("later", "role")} = 'assistant'))"""

# The session that first held the last message that this one copied.
_FORKED_FROM = f"""(
    SELECT (
        SELECT o.id FROM session o
        WHERE o.time_created <= copied.time_created AND EXISTS (
            SELECT 1 FROM message WHERE session_id = o.id AND time_created = copied.time_created)
        ORDER BY o.time_created LIMIT 1)
    FROM message copied
    WHERE NOT {_COPY} AND copied.session_id = s.id AND copied.time_created < s.time_created
    ORDER BY copied.time_created DESC LIMIT 1)"""

# When a prompt overflows the context, the harness compacts and then writes the prompt again.
_REPLAYED = f"""(
    SELECT {_field("before", "time.completed")} <= m.time_created
        AND {_field("before", "error")} IS NULL
        AND EXISTS (
            SELECT 1 FROM part cause
            WHERE cause.message_id = {_field("before", "parentID")}
                AND {_field("cause", "overflow")} AND {_field("cause", "auto")})
    FROM message before
    WHERE before.session_id = s.id AND before.time_created <= m.time_created AND before.id != m.id
    ORDER BY before.time_created DESC LIMIT 1)"""

_CONTEXT = f"""json_object(
    'session', s.id, 'delegator', s.parent_id, 'cwd', s.directory, 'title', s.title,
    'version', s.version, 'started', s.time_created, 'created', m.time_created,
    'role', {_ROLE}, 'agent', {_field("m", "agent")},
    'summary', {_field("m", "summary", "json_type")} IS 'true',
    'whole', CASE WHEN {_FINISHED} THEN 1 ELSE NOT {_COPY} AND {_ABANDONED} END,
    'forked_from', CASE WHEN {_ROLE} = 'user' THEN {_FORKED_FROM} END,
    'replayed', CASE WHEN {_ROLE} = 'user' THEN {_REPLAYED} END)"""

PARTS = Rows(
    f"""SELECT p.rowid AS number, p.id, CAST(p.time_updated AS INTEGER) AS changed,
        CASE WHEN {_FINISHED} THEN 1 ELSE {_COPY} OR {_ABANDONED} END AS final,
        '{{"context":' || {_CONTEXT} || ',"part":' || p.data || '}}' AS record
    FROM part p
        CROSS JOIN message m ON m.id = p.message_id
        CROSS JOIN session s ON s.id = m.session_id""",
    sessions="SELECT id, directory FROM session",
)
