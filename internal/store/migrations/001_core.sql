-- +goose Up
CREATE TABLE settings (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

CREATE TABLE tasks (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    title       TEXT NOT NULL,
    priority    INTEGER NOT NULL,
    status      TEXT NOT NULL CHECK (status IN ('pending', 'in_progress', 'done', 'failed', 'skipped')),
    reason      TEXT NOT NULL,
    open        INTEGER NOT NULL,
    attempts    INTEGER NOT NULL,
    created_at  INTEGER NOT NULL, -- times are milliseconds since 1970
    updated_at  INTEGER NOT NULL,
    notes       TEXT NOT NULL,    -- JSON
    guidance    TEXT NOT NULL,    -- JSON
    work        TEXT NOT NULL,    -- JSON
    carry       TEXT NOT NULL,    -- JSON
    place       TEXT NOT NULL DEFAULT '{}',   -- JSON
    review      TEXT NOT NULL DEFAULT 'null', -- JSON
    gate        TEXT NOT NULL DEFAULT 'null', -- JSON
    diagnosis   TEXT NOT NULL,
    result      TEXT NOT NULL,
    description TEXT NOT NULL
) STRICT;
CREATE INDEX tasks_queue ON tasks (status, open DESC, priority, id);
CREATE INDEX tasks_isolation ON tasks (place ->> 'isolation');
CREATE INDEX tasks_open ON tasks (id) WHERE open;

CREATE TABLE dependencies (
    task_id    INTEGER NOT NULL REFERENCES tasks ON DELETE CASCADE,
    depends_on INTEGER NOT NULL REFERENCES tasks,
    PRIMARY KEY (task_id, depends_on)
) STRICT, WITHOUT ROWID;
CREATE INDEX dependencies_reverse ON dependencies (depends_on);

CREATE TABLE runs (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    tag        TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at   INTEGER,
    pause      TEXT NOT NULL DEFAULT 'null' -- JSON
) STRICT;

-- Attempts, events and the ledger outlive a removed task.
CREATE TABLE attempts (
    task_id      INTEGER NOT NULL,
    number       INTEGER NOT NULL,
    run_id       INTEGER NOT NULL REFERENCES runs,
    tag          TEXT NOT NULL,
    phase        TEXT NOT NULL,
    reason       TEXT NOT NULL,
    role         TEXT NOT NULL,
    reopened     INTEGER NOT NULL,
    started_at   INTEGER NOT NULL,
    ended_at     INTEGER,
    agent        TEXT NOT NULL, -- JSON
    conversation TEXT NOT NULL, -- JSON
    starts       TEXT NOT NULL, -- JSON
    neighbours   TEXT NOT NULL, -- JSON
    carry        TEXT NOT NULL, -- JSON
    baseline     TEXT NOT NULL, -- JSON, until the attempt ends
    PRIMARY KEY (task_id, number)
) STRICT;
CREATE INDEX attempts_live ON attempts (task_id) WHERE ended_at IS NULL;
CREATE UNIQUE INDEX attempts_tag ON attempts (tag);

CREATE TABLE events (
    seq     INTEGER PRIMARY KEY AUTOINCREMENT,
    time    INTEGER NOT NULL,
    type    TEXT NOT NULL,
    task_id INTEGER,
    detail  TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX events_task ON events (task_id, seq);

CREATE TABLE ledger (
    id            INTEGER PRIMARY KEY,
    time          INTEGER NOT NULL,
    run_id        INTEGER NOT NULL,
    task_id       INTEGER NOT NULL,
    role          TEXT NOT NULL,
    provider      TEXT NOT NULL,
    model         TEXT NOT NULL,
    input_tokens  INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    usd           REAL -- NULL where the provider reports no cost
) STRICT;
CREATE INDEX ledger_task ON ledger (task_id);

-- Untracked files that the check command makes, which are no task's.
CREATE TABLE check_leftovers (path TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE decisions (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id     INTEGER NOT NULL,
    kind        TEXT NOT NULL,
    answer      TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    answered_at INTEGER,
    question    TEXT NOT NULL,
    ref         TEXT NOT NULL,
    subject     TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX decisions_open ON decisions (task_id) WHERE answer = '';

-- Every verdict, with the commits that it covers.
CREATE TABLE reviews (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    review  TEXT NOT NULL, -- JSON
    commits TEXT NOT NULL  -- JSON
) STRICT;

-- The commits whose last verdict was a rejection.
CREATE TABLE rejected (
    oid       TEXT PRIMARY KEY,
    review_id INTEGER NOT NULL REFERENCES reviews
) STRICT, WITHOUT ROWID;

-- The commits that tasks have delivered, which belay may push.
CREATE TABLE vouched (
    oid      TEXT PRIMARY KEY,
    reviewed INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

PRAGMA user_version = 1;
