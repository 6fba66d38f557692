-- +goose Up
CREATE TABLE tokens (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT NOT NULL,
    role       TEXT NOT NULL CHECK (role IN ('viewer', 'operator', 'admin')),
    hash       BLOB NOT NULL UNIQUE, -- SHA-256
    created_at INTEGER NOT NULL
) STRICT;

CREATE INDEX tasks_by_status ON tasks (status, id);
CREATE INDEX tasks_tried ON tasks (id) WHERE status = 'pending' AND reason != '';

PRAGMA user_version = 4;
