-- +goose Up
ALTER TABLE tasks ADD COLUMN progress TEXT NOT NULL DEFAULT '{}'; -- JSON

-- Earlier formats kept a task's way through the pipeline in its place and its gate.
WITH old AS (
    SELECT id, place ->> 'checked' AS checked,
        coalesce(place ->> 'approved', iif(open, gate ->> '$.tips[0].oid', NULL), iif(open, work ->> 'head', NULL), '') AS candidate,
        iif(gate = 'null', place ->> 'approved' IS NOT NULL, coalesce(gate ->> 'cleared', 0)) AS approved
    FROM tasks WHERE place ->> 'approved' IS NOT NULL OR gate ->> '$.tips[0]' IS NOT NULL OR gate ->> 'cleared'
)
UPDATE tasks SET progress = json_object('candidate', candidate, 'passed', json_patch(
    json_object('work', candidate, 'check', coalesce(checked, candidate)),
    iif(approved, json_object('review', candidate), '{}')))
FROM old WHERE old.id = tasks.id;

-- Remedies were stored as command lines.
UPDATE tasks SET work = json_set(json_remove(work, '$.next'), '$.remedy', CASE
    WHEN work ->> 'next' LIKE 'git pull %' THEN 'pull_and_retry'
    WHEN work ->> 'next' LIKE 'belay task pr %' THEN 'open_pull_request' ELSE 'reset' END)
WHERE work ->> 'next' IS NOT NULL;
UPDATE runs SET pause = json_set(json_remove(pause, '$.ways'), '$.remedies', json((
    SELECT json_group_array(json_object('action', 'other_program', 'purpose', value ->> 'to', 'args', json_array(value ->> 'command')))
    FROM json_each(pause, '$.ways') WHERE type = 'object')))
WHERE pause != 'null';

-- An attempt that is reopened gets another row, and one that has ended is never changed.
CREATE TABLE new_attempts (
    task_id      INTEGER NOT NULL,
    number       INTEGER NOT NULL,
    run_id       INTEGER NOT NULL REFERENCES runs,
    tag          TEXT NOT NULL,
    phase        TEXT NOT NULL,
    reason       TEXT NOT NULL,
    role         TEXT NOT NULL,
    reopening    INTEGER NOT NULL,
    started_at   INTEGER NOT NULL,
    ended_at     INTEGER,
    agent        TEXT NOT NULL, -- JSON
    conversation TEXT NOT NULL, -- JSON
    starts       TEXT NOT NULL, -- JSON
    neighbours   TEXT NOT NULL, -- JSON
    carry        TEXT NOT NULL, -- JSON
    baseline     TEXT NOT NULL, -- JSON, until the attempt ends
    base         TEXT NOT NULL,
    head         TEXT NOT NULL,
    PRIMARY KEY (task_id, number, reopening)
) STRICT;
INSERT INTO new_attempts SELECT *, '', '' FROM attempts ORDER BY rowid;
DROP TABLE attempts;
ALTER TABLE new_attempts RENAME TO attempts;
CREATE INDEX attempts_live ON attempts (task_id) WHERE ended_at IS NULL;
-- +goose StatementBegin
CREATE TRIGGER attempts_ended BEFORE UPDATE ON attempts WHEN old.ended_at IS NOT NULL
BEGIN SELECT raise(ABORT, 'an attempt that has ended is not changed'); END;
-- +goose StatementEnd

-- A task's provenance is its latest row.
CREATE TABLE new_provenance (
    id      INTEGER PRIMARY KEY,
    task_id INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    record  TEXT NOT NULL -- JSON
) STRICT;
INSERT INTO new_provenance (task_id, record) SELECT task_id, record FROM provenance;
DROP TABLE provenance;
ALTER TABLE new_provenance RENAME TO provenance;
CREATE INDEX provenance_task ON provenance (task_id, id);

-- How each run left its tasks. A run that then opens a pull request adds a second row.
CREATE TABLE outcomes (
    id     INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs,
    record TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX outcomes_run ON outcomes (run_id, id);

ALTER TABLE reviews ADD COLUMN reopening INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN fence TEXT NOT NULL DEFAULT '{"gap": "waived"}'; -- JSON

PRAGMA user_version = 9;
