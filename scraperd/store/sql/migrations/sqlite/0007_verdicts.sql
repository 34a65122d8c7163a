-- Verdicts, and the history of the runs that share a name.

-- 1 for a listed task that has completed and is not bad. Earlier formats stored no verdict, so all of theirs get 1.
ALTER TABLE tasks ADD COLUMN is_good INTEGER NOT NULL DEFAULT 0;
-- The name of a listed task, if the user gave it. A task's stored options begin with that name.
ALTER TABLE tasks ADD COLUMN job TEXT;
UPDATE tasks SET
    is_good = CASE WHEN status = 'completed' THEN 1 ELSE 0 END,
    job = CASE WHEN (SELECT substr(doc, 1, 9) FROM task_options WHERE task = tasks.id) = '{"name":"' THEN name END
WHERE stage = 'listed';
CREATE INDEX good_tasks_by_name ON tasks (name, id) WHERE is_good = 1;
CREATE INDEX tasks_by_job ON tasks (job, id) WHERE job IS NOT NULL;

-- The values that a task has had for each `unique` rule of --expect. `rule` is the rule's index. A hash divides the
-- values into parts, and `keys` has those of one part from one batch of results, one on each line.
CREATE TABLE unique_values (
    task INTEGER NOT NULL, part INTEGER NOT NULL, batch_number INTEGER NOT NULL, rule INTEGER NOT NULL,
    keys TEXT NOT NULL,
    PRIMARY KEY (task, part, batch_number, rule)
);

-- For a named task with --since and no items: the number of each page that was read, by a hash of its URL.
CREATE TABLE page_numbers (
    task INTEGER NOT NULL, key TEXT NOT NULL, n INTEGER NOT NULL,
    PRIMARY KEY (task, key, n)
) WITHOUT ROWID;
