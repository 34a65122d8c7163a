-- The SQLite store's migration explains this one.

ALTER TABLE tasks ADD COLUMN is_good bigint NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN job text;
UPDATE tasks SET
    is_good = CASE WHEN status = 'completed' THEN 1 ELSE 0 END,
    job = CASE WHEN (SELECT substr(doc, 1, 9) FROM task_options WHERE task = tasks.id) = '{"name":"' THEN name END
WHERE stage = 'listed';
CREATE INDEX good_tasks_by_name ON tasks (name, id) WHERE is_good = 1;
CREATE INDEX tasks_by_job ON tasks (job, id) WHERE job IS NOT NULL;

CREATE TABLE unique_values (
    task bigint, part bigint, batch_number bigint, rule bigint, keys text NOT NULL,
    PRIMARY KEY (task, part, batch_number, rule)
);

CREATE TABLE page_numbers (task bigint, key text COLLATE "C", n bigint, PRIMARY KEY (task, key, n));
