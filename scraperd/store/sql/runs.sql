-- Verdicts, and the runs that share a name, for both stores. queries.py explains the headers.

-- name: newest_good
SELECT id FROM tasks WHERE name = :name AND is_good = 1 AND id < :before ORDER BY name DESC, id DESC LIMIT 1;

-- name: stored_unique_values
-- batch: rule bigint, key text
SELECT rule, key FROM batch
WHERE (SELECT 1 FROM unique_values WHERE task = :task AND rule = batch.rule AND key = batch.key) IS NOT NULL;

-- name: add_unique_values
-- batch: rule bigint, key text
INSERT INTO unique_values SELECT :task, rule, key FROM batch;

-- name: purge_unique_values
DELETE FROM unique_values WHERE (task, rule, key) IN (
    SELECT task, rule, key FROM unique_values WHERE task = :task ORDER BY rule, key LIMIT :limit
);

-- Only the column is set, so a task that is saved again, as by `retry`, goes back to its own time.
-- name: expire_old_runs
UPDATE tasks SET expires = :now
WHERE job = :job AND id <= (SELECT id FROM tasks WHERE job = :job ORDER BY job DESC, id DESC LIMIT 1 OFFSET :keep)
    AND status = 'completed';
