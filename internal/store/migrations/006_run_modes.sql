-- +goose Up
ALTER TABLE runs ADD COLUMN mode TEXT NOT NULL DEFAULT 'null'; -- JSON
ALTER TABLE runs ADD COLUMN error TEXT NOT NULL DEFAULT '';

-- The latest run that had each task on its list.
CREATE TABLE run_tasks (
    task_id INTEGER PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    run_id  INTEGER NOT NULL REFERENCES runs
) STRICT;

-- Format 5 kept the last run's mode as a setting, in the form of its flags.
UPDATE runs SET mode = (
    SELECT json_object(
        'isolation', CASE WHEN value LIKE '% --git%' THEN 'branch' WHEN value LIKE '% --shared-tree%' THEN 'shared'
            WHEN value = ' --multi-agent' OR value IN (' --executor host', ' --executor host --multi-agent') THEN '' ELSE 'worktree' END,
        'jobs', iif(instr(value, ' -j '), CAST(substr(value, instr(value, ' -j ') + 4) AS INTEGER), 1),
        'executor', CASE WHEN value LIKE '% sandbox%' THEN 'sandbox' WHEN value LIKE '% container%' THEN 'container'
            WHEN value LIKE '% fleet%' THEN 'fleet' ELSE 'host' END,
        'executor_given', json(iif(value LIKE '% --executor %', 'true', 'false')),
        'pull_request', json(iif(value LIKE '% --pr%', 'true', 'false')),
        'multi_agent', json(iif(value LIKE '% --multi-agent%', 'true', 'false')))
    FROM settings WHERE key = 'run.mode')
WHERE id = (SELECT max(id) FROM runs) AND EXISTS (SELECT 1 FROM settings WHERE key = 'run.mode');

INSERT INTO run_tasks SELECT tasks.id, runs.id FROM tasks, runs
WHERE runs.mode != 'null' AND own ->> 'one_off' IS NULL AND (
    status = 'pending' AND created_at <= coalesce(ended_at, created_at)
    OR EXISTS (SELECT 1 FROM attempts WHERE task_id = tasks.id AND run_id = runs.id));

DELETE FROM settings WHERE key = 'run.mode';

PRAGMA user_version = 6;
