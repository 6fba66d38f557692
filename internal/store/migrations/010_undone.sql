-- +goose Up
-- SQLite's manual gives this way to widen a CHECK. A copy of the table would delete the rows that refer to it.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, '''skipped'')', '''skipped'', ''undone'')') WHERE type = 'table' AND name = 'tasks';
PRAGMA writable_schema = RESET;

CREATE INDEX tasks_done ON tasks (updated_at) WHERE status = 'done';

PRAGMA user_version = 10;
