-- +goose Up
-- The project's name in its repository's ledger of approvals.
CREATE TABLE identity (id TEXT NOT NULL) STRICT;
INSERT INTO identity VALUES (lower(hex(randomblob(12))));

-- Up to format 6 each project kept its own approvals. They wait here, as the ledger's
-- entries, until the project is opened and they are appended to that.
CREATE TABLE old_approvals (
    id    INTEGER PRIMARY KEY,
    entry TEXT NOT NULL -- JSON
) STRICT;

INSERT INTO old_approvals (entry)
SELECT json_object('kind', 'judged', 'time', review ->> 'time', 'task', task_id, 'mode', review ->> 'mode',
    'by', coalesce(review ->> '$.overrule.by', review ->> 'provider'), 'commits', json(commits),
    'opinion', json_object('verdict', review ->> 'verdict', 'summary', review ->> 'summary', 'findings', review -> 'findings'))
FROM reviews ORDER BY id;

-- A commit was marked as reviewed whatever an advisory review said of it, so its last review decides.
WITH last AS (
    SELECT value AS oid, review ->> 'mode' AS mode, review ->> 'verdict' AS verdict, max(reviews.id)
    FROM reviews, json_each(reviews.commits) GROUP BY value
), finished AS (
    SELECT oid, iif(reviewed AND mode = 'advisory', mode, '') AS mode,
        CASE WHEN NOT reviewed THEN '' WHEN mode = 'advisory' THEN verdict ELSE 'approve' END AS verdict
    FROM vouched LEFT JOIN last USING (oid)
)
INSERT INTO old_approvals (entry)
SELECT json_object('kind', 'finished', 'mode', mode, 'opinion', json_object('verdict', verdict), 'commits', json_group_array(oid))
FROM finished GROUP BY mode, verdict;

INSERT INTO old_approvals (entry)
SELECT json_object('kind', 'withheld', 'commits', json('["' || replace(value, ' ', '","') || '"]'))
FROM settings WHERE key = 'feature.left_unapproved' AND value != '';

DELETE FROM settings WHERE key = 'feature.left_unapproved';
DROP TABLE vouched;
DROP TABLE rejected;

PRAGMA user_version = 7;
