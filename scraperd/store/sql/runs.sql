-- Verdicts, and the runs that share a name, for both stores. queries.py explains the headers.

-- name: newest_good
SELECT id FROM tasks WHERE name = :name AND is_good = 1 AND id < :before ORDER BY name DESC, id DESC LIMIT 1;

-- name: unique_values_in_parts
SELECT rule, keys FROM unique_values
WHERE task = :task AND part >= :start AND part < :until ORDER BY part, batch_number, rule;

-- name: add_unique_values
-- batch: part bigint, rule bigint, keys text
INSERT INTO unique_values SELECT :task, part, :number, rule, keys FROM batch;

-- name: purge_unique_values
DELETE FROM unique_values WHERE (task, part, batch_number, rule) IN (
    SELECT task, part, batch_number, rule FROM unique_values
    WHERE task = :task ORDER BY part, batch_number, rule LIMIT :limit
);

-- Only the column is set, so a task that is saved again, as by `retry`, goes back to its own time.
-- name: expire_old_runs
UPDATE tasks SET expires = :now
WHERE job = :job AND id <= (SELECT id FROM tasks WHERE job = :job ORDER BY job DESC, id DESC LIMIT 1 OFFSET :keep)
    AND status = 'completed';

-- Changes no row if another client holds the name through another live node.
-- name: hold_name
INSERT INTO held_names VALUES (:name, :node, :token)
ON CONFLICT (name) DO UPDATE SET node = excluded.node, token = excluded.token
WHERE held_names.token = excluded.token OR held_names.node = excluded.node
    OR NOT EXISTS (SELECT 1 FROM nodes WHERE id = held_names.node);

-- name: release_name
DELETE FROM held_names WHERE name = :name AND node = :node AND token = :token;

-- name: add_undelivered
INSERT INTO undelivered (task) VALUES (:task) ON CONFLICT DO NOTHING;

-- name: earlier_undelivered
SELECT task, receipt FROM undelivered
WHERE task < :task AND (SELECT 1 FROM tasks WHERE id = undelivered.task AND name = :name AND is_good = 1) IS NOT NULL
ORDER BY task;

-- name: set_receipt
UPDATE undelivered SET receipt = :receipt WHERE task = :task;

-- A good run has reported the changes of the bad runs before it and of all runs since its baseline, so those owe
-- nothing, even if a retry makes them good.
-- name: delete_overtaken_undelivered
DELETE FROM undelivered WHERE task < :task AND EXISTS (
    SELECT 1 FROM tasks AS bad, tasks AS good
    WHERE bad.id = undelivered.task AND (coalesce(bad.is_good, 0) = 0 OR bad.id > :baseline)
        AND good.id = :task AND good.is_good = 1 AND good.name = bad.name
);

-- name: delete_undelivered
DELETE FROM undelivered WHERE task = :task;

-- For each name that a user gave: its newest task, the one before that, and its last good one before the newest. The
-- recursion steps from name to name in the index, so it reads none of the older runs.
-- name: latest_runs
-- packed
WITH RECURSIVE names (job) AS (
    SELECT min(job) FROM tasks WHERE job IS NOT NULL
    UNION ALL
    SELECT (SELECT min(job) FROM tasks WHERE job > names.job) FROM names WHERE job IS NOT NULL
)
SELECT '[' || (SELECT doc FROM tasks WHERE id = newest.id) || ',' || coalesce((
    SELECT doc FROM tasks WHERE job = newest.job AND id < newest.id ORDER BY job DESC, id DESC LIMIT 1
), 'null') || ',' || coalesce((
    SELECT doc FROM tasks WHERE name = newest.job AND is_good = 1 AND id < newest.id ORDER BY name DESC, id DESC LIMIT 1
), 'null') || ']' AS item
FROM (
    SELECT job, (SELECT id FROM tasks WHERE job = names.job ORDER BY job DESC, id DESC LIMIT 1) AS id
    FROM names WHERE job IS NOT NULL
) AS newest;

-- name: runs_after
-- packed
SELECT '[' || doc || ',' || (SELECT doc FROM task_options WHERE task = tasks.id) || ']' AS item
FROM tasks WHERE name = :name AND stage = 'listed' AND id > :after ORDER BY name, stage, id LIMIT :limit;

-- name: add_page_numbers
-- batch: key text, n bigint
INSERT INTO page_numbers SELECT :task, key, n FROM batch WHERE true ON CONFLICT DO NOTHING;

-- name: page_numbers
SELECT n FROM page_numbers WHERE task = :task AND key = :key ORDER BY n LIMIT 100;

-- name: purge_page_numbers
DELETE FROM page_numbers WHERE task = :task
    AND key <= (SELECT max(key) FROM (SELECT key FROM page_numbers WHERE task = :task ORDER BY key LIMIT :limit) AS part);
