-- Indexes and running counts, so that adding, starting or showing a task costs the same in a queue of any length.
-- The conditions on the indexes keep each from being taken for a query that it would answer slowly.

DROP INDEX tasks_by_status;
DROP INDEX tasks_by_name;
CREATE INDEX tasks_in_line ON tasks (stage, status, extra_slot, waits_for, place);
CREATE INDEX tasks_by_name ON tasks (name, stage, id);
CREATE INDEX tasks_by_place ON tasks (place) WHERE place IS NOT NULL;
CREATE INDEX tasks_by_source ON tasks (waits_for, stage, status) WHERE waits_for IS NOT NULL;
CREATE INDEX tasks_by_expiry ON tasks (stage, status, expires) WHERE expires IS NOT NULL;
CREATE INDEX chores_by_task ON chores (task);

-- Its pending URLs while it holds no slot. Else 0, so that a commit of results leaves the tallies alone.
ALTER TABLE tasks ADD COLUMN backlog INTEGER NOT NULL DEFAULT 0;
UPDATE tasks SET backlog = json_extract(doc, '$.total') - json_extract(doc, '$.done')
    - (SELECT coalesce(sum(value), 0) FROM json_each(doc, '$.errors'))
WHERE status IN ('waitSlot', 'stopped');

-- The listed tasks, by status. A task is unlisted and has no place when its row comes and when it goes.
CREATE TABLE tallies (status TEXT PRIMARY KEY, tasks INTEGER NOT NULL, backlog INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO tallies SELECT status, count(*), sum(backlog) FROM tasks WHERE stage = 'listed' GROUP BY status;

CREATE TRIGGER tally AFTER UPDATE OF stage, status, backlog ON tasks
WHEN old.stage <> new.stage OR old.status <> new.status OR old.backlog <> new.backlog
BEGIN
    UPDATE tallies SET tasks = tasks - 1, backlog = backlog - old.backlog
    WHERE status = old.status AND old.stage = 'listed';
    INSERT INTO tallies SELECT new.status, 1, new.backlog WHERE new.stage = 'listed'
    ON CONFLICT (status) DO UPDATE SET tasks = tasks + 1, backlog = backlog + new.backlog;
END;

-- How many of each 512 places are taken. A position is the sum of the stretches before it, and a count within its own.
CREATE TABLE stretches (stretch INTEGER PRIMARY KEY, tasks INTEGER NOT NULL);
INSERT INTO stretches SELECT place >> 9, count(*) FROM tasks WHERE place IS NOT NULL GROUP BY 1;

CREATE TRIGGER count_places AFTER UPDATE OF place ON tasks WHEN (old.place >> 9) IS NOT (new.place >> 9)
BEGIN
    UPDATE stretches SET tasks = tasks - 1 WHERE stretch = old.place >> 9;
    DELETE FROM stretches WHERE stretch = old.place >> 9 AND tasks = 0;
    INSERT INTO stretches SELECT new.place >> 9, 1 WHERE new.place IS NOT NULL
    ON CONFLICT (stretch) DO UPDATE SET tasks = tasks + 1;
END;
