-- +goose Up
CREATE TABLE provenance (
    task_id INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    record  TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE prompts (
    id      INTEGER PRIMARY KEY,
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    attempt INTEGER NOT NULL,
    turn    INTEGER NOT NULL,
    role    TEXT NOT NULL,
    text    TEXT NOT NULL
) STRICT;
CREATE INDEX prompts_task ON prompts (task_id, attempt);

-- Verdicts outlive a removed task.
CREATE TABLE reproductions (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id    INTEGER NOT NULL,
    verdict    TEXT NOT NULL CHECK (verdict IN ('IDENTICAL', 'EQUIVALENT', 'DIVERGENT', 'INCONCLUSIVE')),
    reason     TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    record     TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX reproductions_task ON reproductions (task_id);

PRAGMA user_version = 2;
