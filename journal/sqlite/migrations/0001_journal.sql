-- The registry. A row is journal.Task as JSON, with the fields that queries need beside it.
CREATE TABLE tasks (
    n      INTEGER PRIMARY KEY,
    id     TEXT NOT NULL UNIQUE,
    run    INTEGER NOT NULL, -- the n of the root task
    name   TEXT NOT NULL,
    tenant TEXT NOT NULL,
    key    TEXT,
    topic  TEXT,
    state  TEXT NOT NULL,
    until  INTEGER, -- Unix microseconds
    origin TEXT NOT NULL,
    ended  INTEGER, -- likewise, on a root that has ended
    thread INTEGER, -- on a root that follows or undoes another, the n of the first such
    asking INTEGER NOT NULL, -- 1 if it has open requests
    head   BLOB NOT NULL, -- the hash of its last event
    row    TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_by_run ON tasks (run);
CREATE INDEX tasks_by_name ON tasks (name);
-- Each of these four has the tasks of one state in order of n, for lists.
CREATE INDEX tasks_by_state ON tasks (state);
CREATE INDEX runs_by_tenant ON tasks (tenant, state) WHERE run = n;
CREATE INDEX askers_by_state ON tasks (state) WHERE asking;
CREATE INDEX askers_by_tenant ON tasks (tenant, state) WHERE asking;
CREATE INDEX tasks_by_until ON tasks (until) WHERE until IS NOT NULL;
CREATE INDEX tasks_by_end ON tasks (origin, ended) WHERE ended IS NOT NULL;
CREATE INDEX tasks_by_thread ON tasks (thread) WHERE thread IS NOT NULL;
CREATE INDEX tasks_by_topic ON tasks (topic) WHERE topic IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_key ON tasks (key, tenant) WHERE key IS NOT NULL;

-- What stays of a deleted task: its number, what its usage is grouped by, and who deleted it when.
CREATE TABLE forgotten (
    n      INTEGER PRIMARY KEY,
    id     TEXT NOT NULL,
    name   TEXT NOT NULL,
    tenant TEXT NOT NULL,
    who    TEXT NOT NULL,
    time   INTEGER NOT NULL
) STRICT;
CREATE INDEX forgotten_by_id ON forgotten (id);

-- Rows are only ever added at the end, so a commit for many tasks writes few pages.
-- If the last is deleted, an empty one of task 0 keeps its pos from being used again.
CREATE TABLE events (
    pos   INTEGER PRIMARY KEY,
    task  INTEGER NOT NULL,
    root  INTEGER, -- null if that is the task itself
    seq   INTEGER NOT NULL,
    type  TEXT NOT NULL,
    time  INTEGER NOT NULL, -- Unix microseconds
    cause INTEGER NOT NULL,
    data  TEXT NOT NULL,
    hash  BLOB NOT NULL -- journal.Hash.Link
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

-- A cache of the ledger, which may be emptied.
CREATE TABLE sums (
    day         INTEGER, -- since 1970, in UTC
    tenant      TEXT,
    name        TEXT,
    model       TEXT,
    through     INTEGER NOT NULL, -- the last pos that it counts
    calls       INTEGER NOT NULL,
    known       INTEGER NOT NULL, -- the calls whose usage is
    priced      INTEGER NOT NULL,
    input       INTEGER NOT NULL,
    cached      INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    usd         REAL NOT NULL,
    PRIMARY KEY (day, tenant, name, model)
) STRICT, WITHOUT ROWID;
CREATE INDEX sums_by_pos ON sums (through);

-- What budgets count: the sum of the events' postings.
CREATE TABLE accounts (
    name        TEXT PRIMARY KEY,
    tokens      INTEGER NOT NULL,
    usd         REAL NOT NULL,
    held_tokens INTEGER NOT NULL,
    held_usd    REAL NOT NULL,
    raised      TEXT NOT NULL -- journal.Raise as JSON, or empty
) STRICT, WITHOUT ROWID;

CREATE TABLE records (
    kind  TEXT,
    name  TEXT,
    value TEXT NOT NULL,
    PRIMARY KEY (kind, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE blobs (
    hash TEXT PRIMARY KEY,
    data BLOB NOT NULL
) STRICT;

-- A blob is deleted with the last run that uses it.
CREATE TABLE uses (
    run  INTEGER,
    hash TEXT,
    PRIMARY KEY (run, hash)
) STRICT, WITHOUT ROWID;
CREATE INDEX uses_by_hash ON uses (hash);

-- A cache: any row may be deleted.
CREATE TABLE checkpoints (
    task  INTEGER PRIMARY KEY,
    seq   INTEGER NOT NULL,
    pos   INTEGER NOT NULL,
    state BLOB NOT NULL
) STRICT;
