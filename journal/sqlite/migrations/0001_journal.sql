-- The registry. A row is journal.Task as JSON, with the fields that queries need beside it.
CREATE TABLE tasks (
    n      INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    run    INTEGER NOT NULL, -- the n of the root task
    name   TEXT NOT NULL,
    tenant TEXT NOT NULL,
    key    TEXT,
    state  TEXT NOT NULL,
    until  INTEGER, -- Unix microseconds
    row    TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_run ON tasks (run);
CREATE INDEX tasks_by_state ON tasks (state);
CREATE INDEX tasks_by_until ON tasks (until) WHERE until IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_key ON tasks (key, tenant) WHERE key IS NOT NULL;

-- Rows are only ever added at the end, so a commit for many tasks writes few pages.
CREATE TABLE events (
    pos   INTEGER PRIMARY KEY,
    task  INTEGER NOT NULL,
    root  INTEGER, -- null if that is the task itself
    seq   INTEGER NOT NULL,
    type  TEXT NOT NULL,
    time  INTEGER NOT NULL, -- Unix microseconds
    cause INTEGER NOT NULL,
    data  TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_task ON events (task);
CREATE INDEX events_by_root ON events (root) WHERE root IS NOT NULL;

-- The ledger: one row for each event that records a model call.
CREATE TABLE usage (
    pos         INTEGER PRIMARY KEY,
    task        INTEGER NOT NULL,
    time        INTEGER NOT NULL,
    model       TEXT NOT NULL,
    input       INTEGER, -- null where the usage is unknown
    cached      INTEGER,
    cache_write INTEGER,
    output      INTEGER,
    usd         REAL
) STRICT;

CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    data BLOB NOT NULL
) STRICT;

-- A cache: any row may be deleted.
CREATE TABLE checkpoints (
    task  INTEGER PRIMARY KEY,
    seq   INTEGER NOT NULL,
    pos   INTEGER NOT NULL,
    state BLOB NOT NULL
) STRICT;
