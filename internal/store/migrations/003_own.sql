-- +goose Up
ALTER TABLE tasks ADD COLUMN own TEXT NOT NULL DEFAULT '{}'; -- JSON

PRAGMA user_version = 3;
