-- +goose Up
CREATE INDEX tasks_own_gated ON tasks (id) WHERE status != 'done' AND own ->> '$.settings."review.enabled"' = 'true';

PRAGMA user_version = 5;
