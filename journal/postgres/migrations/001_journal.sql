-- One row. Whoever writes to the journal locks it first, so commits have one order, that of pos.
CREATE TABLE head (
    version int NOT NULL,    -- how many migrations have run
    n       bigint NOT NULL, -- the last that was given to a task
    pos     bigint NOT NULL  -- and to an event
) WITH (fillfactor = 10);
INSERT INTO head VALUES (0, 0, 0);

-- The registry. A row is journal.Task as JSON, with the fields that queries need beside it.
-- JSON is kept as text, since its bytes are hashed and may spell a NUL.
CREATE TABLE tasks (
    n      bigint PRIMARY KEY,
    id     text COLLATE "C" NOT NULL UNIQUE,
    run    bigint NOT NULL, -- the n of the root task
    name   text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    key    text COLLATE "C",
    topic  text COLLATE "C",
    origin text COLLATE "C" NOT NULL,
    thread bigint,          -- on a root that follows or undoes another, the n of the first such
    state  text COLLATE "C" NOT NULL,
    until  bigint,          -- Unix microseconds
    ended  bigint,          -- likewise, on a root that has ended
    asking boolean NOT NULL,
    owner  text COLLATE "C",
    last   bigint NOT NULL, -- the pos of its last event
    head   bytea NOT NULL,  -- and that event's hash
    doc    text COLLATE "C" NOT NULL
) WITH (fillfactor = 50); -- leaves room for a step's update to stay on its page, and out of the indexes
CREATE INDEX ON tasks (run);
CREATE INDEX ON tasks (name, n);
CREATE INDEX ON tasks (state, n);
CREATE INDEX ON tasks (tenant, n) WHERE run = n;
CREATE INDEX ON tasks (n) WHERE asking;
CREATE INDEX ON tasks (owner) WHERE owner IS NOT NULL;
CREATE INDEX ON tasks (until) WHERE until IS NOT NULL;
CREATE INDEX ON tasks (origin, ended) WHERE ended IS NOT NULL;
CREATE INDEX ON tasks (thread) WHERE thread IS NOT NULL;
CREATE INDEX ON tasks (topic) WHERE topic IS NOT NULL;
CREATE UNIQUE INDEX ON tasks (key, tenant) WHERE key IS NOT NULL;

-- What stays of a deleted task: its number, what its usage is grouped by, and who deleted it when.
CREATE TABLE forgotten (
    n      bigint PRIMARY KEY,
    id     text COLLATE "C" NOT NULL,
    name   text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    who    text NOT NULL,
    time   bigint NOT NULL
);
CREATE INDEX ON forgotten (id);

CREATE TABLE events (
    pos   bigint PRIMARY KEY,
    task  bigint NOT NULL,
    root  bigint,          -- null if that is the task itself
    seq   bigint NOT NULL,
    time  bigint NOT NULL, -- Unix microseconds
    cause bigint NOT NULL,
    type  text COLLATE "C" NOT NULL,
    hash  bytea NOT NULL,  -- journal.Hash.Link
    data  text NOT NULL
);
CREATE INDEX ON events (task, pos);
CREATE INDEX ON events (root, pos) WHERE root IS NOT NULL;

-- The ledger: one row for each event that records a model call.
CREATE TABLE usage (
    pos         bigint PRIMARY KEY,
    task        bigint NOT NULL,
    time        bigint NOT NULL,
    input       bigint, -- null where the usage is unknown
    cached      bigint,
    cache_write bigint,
    output      bigint,
    usd         float8,
    model       text COLLATE "C" NOT NULL
);
CREATE INDEX ON usage USING brin (time);

-- A cache of the ledger, which may be emptied.
CREATE TABLE sums (
    day         bigint, -- since 1970, in UTC
    tenant      text COLLATE "C",
    name        text COLLATE "C",
    model       text COLLATE "C",
    through     bigint NOT NULL, -- the last pos that it counts
    calls       bigint NOT NULL,
    known       bigint NOT NULL, -- the calls whose usage is
    priced      bigint NOT NULL,
    input       bigint NOT NULL,
    cached      bigint NOT NULL,
    cache_write bigint NOT NULL,
    output      bigint NOT NULL,
    usd         float8 NOT NULL,
    PRIMARY KEY (day, tenant, name, model)
);
CREATE INDEX ON sums (through);

-- What budgets count: the sum of the events' postings.
CREATE TABLE accounts (
    name        text COLLATE "C" PRIMARY KEY,
    tokens      bigint NOT NULL,
    usd         float8 NOT NULL,
    held_tokens bigint NOT NULL,
    held_usd    float8 NOT NULL,
    raised      text NOT NULL -- journal.Raise as JSON, or empty
) WITH (fillfactor = 50);

CREATE TABLE records (
    kind  text COLLATE "C",
    name  text COLLATE "C",
    value text NOT NULL,
    PRIMARY KEY (kind, name)
) WITH (fillfactor = 50);

CREATE TABLE blobs (
    hash text COLLATE "C" PRIMARY KEY,
    data bytea NOT NULL
);

-- A blob is deleted with the last run that uses it.
CREATE TABLE uses (
    run  bigint,
    hash text COLLATE "C",
    PRIMARY KEY (run, hash)
);
CREATE INDEX ON uses (hash, run);

-- A cache: any row may be deleted.
CREATE TABLE checkpoints (
    task  bigint PRIMARY KEY,
    seq   bigint NOT NULL,
    pos   bigint NOT NULL,
    state bytea NOT NULL
);

-- Each process that claims tasks, and its last heartbeat by the database's clock.
CREATE TABLE workers (
    name   text COLLATE "C" PRIMARY KEY,
    client text NOT NULL, -- names its connections, and its River client
    node   text, -- journal.Node as JSON, while it serves
    since  timestamptz NOT NULL DEFAULT now(),
    seen   timestamptz NOT NULL DEFAULT now()
);
