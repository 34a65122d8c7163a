-- Kept pages, input columns and cookie jars, which engines look up for some fetches. For both stores.

-- name: page_of
SELECT page FROM pages WHERE task = :task AND n = :n;

-- name: input_of
SELECT (SELECT input FROM urls WHERE task = :task AND n = :n), doc FROM tasks WHERE id = :task;

-- This is one statement, so that the task's last ticket and the cookies are read at the same moment.
-- name: jar_with_task
SELECT (SELECT cookies FROM jars WHERE task = :task AND site = :site), doc FROM tasks WHERE id = :task;

-- name: jar
SELECT cookies FROM jars WHERE task = :task AND site = :site;

-- name: save_jar
INSERT INTO jars VALUES (:task, :site, :cookies) ON CONFLICT (task, site) DO UPDATE SET cookies = excluded.cookies;

-- name: purge_jars
DELETE FROM jars WHERE task = :task
    AND site <= (SELECT max(site) FROM (SELECT site FROM jars WHERE task = :task ORDER BY site LIMIT :limit) AS part);
