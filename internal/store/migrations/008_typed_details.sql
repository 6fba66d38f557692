-- +goose Up
-- Earlier formats had these facts only in messages that were written for people.
UPDATE events SET detail = json_set(detail, '$.cut', iif(detail ->> 'message' LIKE 'run % was killed,%', 'killed', 'stopped'))
WHERE type = 'session_ended' AND (detail ->> 'message' LIKE 'run % was killed,%' OR detail ->> 'message' LIKE 'run % ended: %');

UPDATE events SET detail = json_set(detail, '$.check', substr(detail ->> 'message', length('the check ') + 1))
WHERE type = 'task_checked';

UPDATE events SET detail = json_set(detail, '$.clears', json('true'))
WHERE type = 'work_saved' AND (detail ->> 'message' LIKE '% clearing task ' || task_id OR detail ->> 'message' LIKE '% setting task ' || task_id || ' aside');

UPDATE tasks SET work = json_set(work, '$.operation', (
    SELECT value FROM json_each('["rebase", "merge", "cherry-pick", "revert", "bisect", "am"]')
    WHERE instr(work ->> 'left', 'an unfinished ' || value)))
WHERE work ->> 'left' LIKE '%an unfinished %';

PRAGMA user_version = 8;
