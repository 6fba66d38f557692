-- +goose Up
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, '''undone'')', '''undone'', ''waiting'')') WHERE type = 'table' AND name = 'tasks';
PRAGMA writable_schema = RESET;

ALTER TABLE tasks ADD COLUMN flags TEXT NOT NULL DEFAULT '[]';

-- Approved work has only its delivery left.
UPDATE tasks SET progress = json_set(progress, '$.passed.guards', progress ->> '$.passed.review') WHERE progress ->> '$.passed.review' IS NOT NULL;

PRAGMA user_version = 11;
