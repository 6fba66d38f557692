-- +goose Up
-- The uncommitted paths of a baseline. They stand apart from the attempt, whose row is rewritten at each step.
CREATE TABLE listings (
    id      TEXT PRIMARY KEY,
    entries TEXT NOT NULL -- JSON
) STRICT;

ALTER TABLE attempts ADD COLUMN listing TEXT NOT NULL DEFAULT '';

PRAGMA user_version = 16;
