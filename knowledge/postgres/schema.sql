-- Paths and terms are bytea, so they sort by their bytes whatever the database's locale.
CREATE SCHEMA IF NOT EXISTS agentos_knowledge;
SET LOCAL search_path = agentos_knowledge;

-- One row: how many migrations have run, and the last version given out.
CREATE TABLE state (migrations int NOT NULL, version bigint NOT NULL);
INSERT INTO state VALUES (0, 0);

CREATE TABLE commits (id bytea PRIMARY KEY);

CREATE TABLE entries (
	path     bytea PRIMARY KEY,
	version  bigint NOT NULL,
	entry    json NOT NULL,
	kind     bytea NOT NULL,
	used     timestamptz NOT NULL,
	passages bigint NOT NULL,
	length   bigint NOT NULL
);

CREATE TABLE links (target bytea NOT NULL, path bytea NOT NULL);
CREATE INDEX ON links (target);
CREATE INDEX ON links (path);

CREATE TABLE postings (
	term   bytea NOT NULL,
	path   bytea NOT NULL,
	part   int NOT NULL,
	count  int NOT NULL,
	length int NOT NULL
);
CREATE INDEX ON postings (term, path) INCLUDE (part, count, length);
CREATE INDEX ON postings (path);

-- The totals of the entries under each folder.
CREATE TABLE sizes (prefix bytea PRIMARY KEY, passages bigint NOT NULL, length bigint NOT NULL)
