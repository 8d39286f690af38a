CREATE TABLE entries (
    path     TEXT NOT NULL UNIQUE,
    version  INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    used     INTEGER NOT NULL, -- microseconds
    passages INTEGER NOT NULL, -- this and length are what it adds to sizes
    length   INTEGER NOT NULL,
    entry    TEXT NOT NULL,    -- JSON
    terms    TEXT NOT NULL     -- joined by spaces, to find its postings
) STRICT;

-- A term's postings in one folder lie together, so a search reads no other folder's.
CREATE TABLE postings (
    term   TEXT,
    path   TEXT,
    part   INTEGER,
    count  INTEGER NOT NULL,
    length INTEGER NOT NULL,
    PRIMARY KEY (term, path, part)
) STRICT, WITHOUT ROWID;

CREATE TABLE sizes (prefix TEXT PRIMARY KEY, passages INTEGER NOT NULL, length INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE vectors (path TEXT, part INTEGER, vector BLOB NOT NULL, PRIMARY KEY (path, part)) STRICT;

CREATE TABLE links (source TEXT, target TEXT, PRIMARY KEY (source, target)) STRICT, WITHOUT ROWID;
CREATE INDEX backlinks ON links (target);

CREATE TABLE commits (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE last_version (version INTEGER NOT NULL) STRICT;
INSERT INTO last_version VALUES (0);
