-- +goose Up
-- What a run waits for, so that the next one does too.
CREATE TABLE outages (
	key     TEXT PRIMARY KEY,
	name    TEXT NOT NULL,
	until   INTEGER NOT NULL,
	tries   INTEGER NOT NULL,
	kind    TEXT NOT NULL,
	message TEXT NOT NULL
) STRICT;

PRAGMA user_version = 12;
