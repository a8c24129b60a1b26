"""The ledger's format, as steps. A step that was released never changes: add one instead."""

_FIRST = (
    """CREATE TABLE files (
        id INTEGER PRIMARY KEY,
        path BLOB NOT NULL UNIQUE,
        old_until INTEGER NOT NULL DEFAULT 0,   -- its end when `watch` first met its folder
        stamp TEXT,                             -- its `stat` when it was last read to the end
        harness TEXT,
        reader TEXT,                            -- the adapter and its version
        harness_version TEXT,
        born TEXT,
        checkpoint BLOB,
        state BLOB,
        barren INTEGER NOT NULL DEFAULT 0       -- records since the last message
    )""",
    """CREATE TABLE problems (
        file INTEGER NOT NULL REFERENCES files,
        line INTEGER NOT NULL,                  -- 0: the whole file
        kind TEXT NOT NULL,
        detail TEXT NOT NULL,
        PRIMARY KEY (file, line)
    ) WITHOUT ROWID""",
    "CREATE TABLE watched (path BLOB PRIMARY KEY, since REAL NOT NULL) WITHOUT ROWID",
    """CREATE TABLE documents (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        harness TEXT NOT NULL,
        session_id TEXT NOT NULL,
        parent_id TEXT,
        relation TEXT,
        agent TEXT,
        cwd TEXT,
        project TEXT,
        repository TEXT,
        wishes TEXT,                            -- JSON
        name TEXT,
        upkeep TEXT,
        started_at TEXT,
        last_at TEXT,
        line_count INTEGER NOT NULL,
        held_count INTEGER NOT NULL
    )""",
    "CREATE INDEX documents_by_cwd ON documents (cwd)",
    "CREATE INDEX documents_with_wishes ON documents (number) WHERE wishes IS NOT NULL",
    "CREATE INDEX documents_by_parent ON documents (harness || ':' || parent_id)",
    """CREATE TABLE document_files (
        document INTEGER NOT NULL REFERENCES documents,
        file INTEGER NOT NULL REFERENCES files,
        PRIMARY KEY (document, file)
    ) WITHOUT ROWID""",
    """CREATE TABLE keys (
        key INTEGER PRIMARY KEY,
        document INTEGER NOT NULL REFERENCES documents,
        archived INTEGER NOT NULL               -- 0 while an exclusion holds the message back
    )""",
    """CREATE TABLE recent_keys (               -- on their way into `keys`, which they overrule
        key INTEGER PRIMARY KEY,
        document INTEGER NOT NULL REFERENCES documents,
        archived INTEGER NOT NULL
    )""",
    """CREATE TABLE lines (
        id INTEGER PRIMARY KEY,
        document INTEGER NOT NULL REFERENCES documents,
        role TEXT NOT NULL,
        content TEXT NOT NULL,
        timestamp TEXT NOT NULL,
        key INTEGER NOT NULL,
        ancestor TEXT,
        CHECK (id >> 32 = document)             -- so the index alone tells a hit's session
    )""",
    # Only which lines hold a word, not where: that halves the index and the time to write it.
    """CREATE VIRTUAL TABLE search USING fts5 (
        words, content = '', detail = none, columnsize = 0, tokenize = 'porter unicode61'
    )""",
    """CREATE TRIGGER lines_leave_search AFTER DELETE ON lines BEGIN
        INSERT INTO search (search, rowid, words) VALUES ('delete', old.id, spaced(old.content));
    END""",
    """CREATE TABLE deliveries (
        document INTEGER NOT NULL REFERENCES documents,
        server TEXT NOT NULL,
        bank TEXT NOT NULL,
        delivered INTEGER NOT NULL DEFAULT 0,   -- lines that the server has processed
        delivered_at REAL,
        server_hash TEXT,
        asked INTEGER NOT NULL DEFAULT 0,       -- lines that the user asked to have sent
        live_since REAL,                        -- since when new messages have waited
        changed_at REAL,
        ended INTEGER NOT NULL DEFAULT 0,
        operation TEXT,                         -- in flight
        sent INTEGER NOT NULL DEFAULT 0,        -- lines that the operation covers
        sent_at REAL,
        suspect INTEGER NOT NULL DEFAULT 0,     -- the server may hold text whose facts it lacks
        failures INTEGER NOT NULL DEFAULT 0,
        retry_at REAL NOT NULL DEFAULT 0,
        reason TEXT,
        errand TEXT,                            -- erase, redo or relabel; it goes before all else
        errand_number INTEGER NOT NULL DEFAULT 0,   -- rises with each request
        errand_begun INTEGER NOT NULL DEFAULT 0,    -- the number that was put to the server
        PRIMARY KEY (document, server, bank)
    ) WITHOUT ROWID""",
    """CREATE INDEX deliveries_pending ON deliveries (server)
        WHERE asked > delivered OR live_since IS NOT NULL OR operation IS NOT NULL
        OR errand IS NOT NULL""",
    """CREATE TABLE redos (
        document INTEGER PRIMARY KEY REFERENCES documents,
        notes BLOB NOT NULL                     -- JSON
    )""",
    """CREATE TABLE spending (
        day TEXT PRIMARY KEY,
        tokens INTEGER NOT NULL DEFAULT 0,
        live_tokens INTEGER NOT NULL DEFAULT 0,
        stopped_at INTEGER                      -- the limit that held something back
    ) WITHOUT ROWID""",
)

MIGRATIONS = (_FIRST,)
