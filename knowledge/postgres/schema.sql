-- Paths and terms are bytea, so they sort by their bytes whatever the database's locale.
CREATE SCHEMA IF NOT EXISTS agentos_knowledge;

-- One row: how many migrations have run, and the last version given out.
CREATE TABLE agentos_knowledge.state (migrations int NOT NULL, version bigint NOT NULL);
INSERT INTO agentos_knowledge.state VALUES (0, 0);

CREATE TABLE agentos_knowledge.commits (id bytea PRIMARY KEY);

CREATE TABLE agentos_knowledge.entries (
	path     bytea PRIMARY KEY,
	version  bigint NOT NULL,
	entry    json NOT NULL,
	kind     bytea NOT NULL,
	used     timestamptz NOT NULL,
	passages bigint NOT NULL,
	length   bigint NOT NULL
);

CREATE TABLE agentos_knowledge.links (target bytea NOT NULL, path bytea NOT NULL);
CREATE INDEX ON agentos_knowledge.links (target);
CREATE INDEX ON agentos_knowledge.links (path);

CREATE TABLE agentos_knowledge.postings (
	term   bytea NOT NULL,
	path   bytea NOT NULL,
	part   int NOT NULL,
	count  int NOT NULL,
	length int NOT NULL
);
CREATE INDEX ON agentos_knowledge.postings (term, path) INCLUDE (part, count, length);
CREATE INDEX ON agentos_knowledge.postings (path);

-- The totals of the entries under each folder.
CREATE TABLE agentos_knowledge.sizes (prefix bytea PRIMARY KEY, passages bigint NOT NULL, length bigint NOT NULL)
