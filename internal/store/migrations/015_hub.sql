-- +goose Up
ALTER TABLE tokens ADD COLUMN expires_at INTEGER; -- NULL for never

-- The requests that have added or told a task, so that one which is sent again does nothing.
CREATE TABLE requests (
    key     TEXT PRIMARY KEY,
    task_id INTEGER NOT NULL
) STRICT;

CREATE INDEX attempts_run ON attempts (run_id);
CREATE INDEX ledger_run ON ledger (run_id);
CREATE INDEX events_settings ON events (seq) WHERE type = 'setting_changed';
CREATE INDEX tasks_own_settings ON tasks (id) WHERE own ->> 'settings' IS NOT NULL;

PRAGMA user_version = 15;
