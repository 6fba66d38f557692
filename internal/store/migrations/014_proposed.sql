-- +goose Up
CREATE TABLE proposed (
    branch TEXT PRIMARY KEY,
    record TEXT NOT NULL -- JSON
) STRICT;

CREATE INDEX tasks_proposed ON tasks (own ->> 'proposed_on') WHERE own ->> 'proposed_on' IS NOT NULL;

PRAGMA user_version = 14;
