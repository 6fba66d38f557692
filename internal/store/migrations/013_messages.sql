-- +goose Up
ALTER TABLE tasks RENAME COLUMN guidance TO messages;
UPDATE tasks SET messages = (
    SELECT json_group_array(json_object('text', value, 'sent_in', iif(status = 'pending', 0, attempts)))
    FROM json_each(messages) WHERE value IS NOT NULL);

ALTER TABLE tasks ADD COLUMN results TEXT NOT NULL DEFAULT '[]'; -- JSON
ALTER TABLE tasks ADD COLUMN earlier TEXT NOT NULL DEFAULT 'null'; -- JSON

UPDATE tasks SET work = json_set(work, '$.done_in', attempts,
    '$.run', coalesce((SELECT max(run_id) FROM attempts WHERE task_id = tasks.id), 0),
    '$.check', coalesce((SELECT detail ->> 'check' FROM events WHERE task_id = tasks.id AND type = 'task_checked'
        AND detail ->> 'attempt' = tasks.attempts ORDER BY seq DESC LIMIT 1), ''))
WHERE status = 'done';

UPDATE tasks SET results = json_array(json_object(
    'attempt', attempts, 'run', work -> 'run', 'time', strftime('%Y-%m-%dT%H:%M:%fZ', updated_at / 1000.0, 'unixepoch'),
    'base', iif(work ->> 'commits', coalesce(place ->> '$.merge.from', work ->> 'base'), ''),
    'head', iif(work ->> 'commits', coalesce(place ->> '$.merge.to', work ->> 'head'), ''),
    'commits', work -> 'commits', 'own', work -> 'own', 'made', place -> 'made', 'remote', place -> 'remote',
    'summary', trim(replace(result, 'TASK_DONE', ''), ' ' || char(10)), 'check', work -> 'check',
    'review', coalesce(review ->> 'verdict', ''), 'flags', json(flags)))
WHERE status = 'done';

CREATE INDEX tasks_unchanged ON tasks (id) WHERE status = 'done' AND reason = 'no_changes';
CREATE INDEX tasks_beside ON tasks (own ->> 'beside') WHERE own ->> 'beside' IS NOT NULL;

UPDATE tasks SET status = 'waiting' WHERE status = 'failed' AND reason = 'needs_input';

-- The attempt that has added the row. A done task's provenance has none from a follow-up that was given up.
ALTER TABLE provenance ADD COLUMN attempt INTEGER NOT NULL DEFAULT 0;

PRAGMA user_version = 13;
