-- +goose Up
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, '''undone'')', '''undone'', ''waiting'')') WHERE type = 'table' AND name = 'tasks';
PRAGMA writable_schema = RESET;

ALTER TABLE tasks ADD COLUMN flags TEXT NOT NULL DEFAULT '[]';

-- Work that has come as far as its review is past the guards.
UPDATE tasks SET progress = json_set(progress, '$.passed.guards', progress ->> '$.passed.check')
WHERE progress ->> '$.passed.check' IS NOT NULL AND (progress ->> '$.passed.review' IS NOT NULL OR gate != 'null');

PRAGMA user_version = 11;
