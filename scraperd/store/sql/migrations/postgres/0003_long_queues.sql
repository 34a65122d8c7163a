-- The SQLite store's migration explains this one.

DROP INDEX tasks_by_status;
DROP INDEX tasks_by_name;

-- Only whole numbers are read from the documents: their strings may hold what PostgreSQL's JSON refuses.
ALTER TABLE tasks ADD COLUMN backlog bigint NOT NULL DEFAULT 0;
UPDATE tasks SET backlog = substring(doc FROM '"total":(\d+)')::bigint - substring(doc FROM '"done":(\d+)')::bigint
    - (SELECT coalesce(sum(value::bigint), 0) FROM json_each_text(substring(doc FROM '"errors":(\{[^}]*\})')::json))
WHERE status IN ('waitSlot', 'stopped');

CREATE INDEX tasks_in_line ON tasks (stage, status, extra_slot, waits_for, place);
CREATE INDEX tasks_by_name ON tasks (name, stage, id);
CREATE INDEX tasks_by_place ON tasks (place) WHERE place IS NOT NULL;
CREATE INDEX tasks_by_source ON tasks (waits_for, stage, status) WHERE waits_for IS NOT NULL;
CREATE INDEX tasks_by_expiry ON tasks (stage, status, expires) WHERE expires IS NOT NULL;
CREATE INDEX chores_by_task ON chores (task);

CREATE TABLE tallies (status text PRIMARY KEY, tasks bigint NOT NULL, backlog bigint NOT NULL);
INSERT INTO tallies SELECT status, count(*), sum(backlog) FROM tasks WHERE stage = 'listed' GROUP BY status;

CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tallies SET tasks = tasks - 1, backlog = backlog - old.backlog
    WHERE status = old.status AND old.stage = 'listed';
    INSERT INTO tallies SELECT new.status, 1, new.backlog WHERE new.stage = 'listed'
    ON CONFLICT (status) DO UPDATE SET tasks = tallies.tasks + 1, backlog = tallies.backlog + new.backlog;
    RETURN NULL;
END $$;
CREATE TRIGGER tally AFTER UPDATE OF stage, status, backlog ON tasks FOR EACH ROW
WHEN (old.stage <> new.stage OR old.status <> new.status OR old.backlog <> new.backlog) EXECUTE FUNCTION tally();

CREATE TABLE stretches (stretch bigint PRIMARY KEY, tasks bigint NOT NULL);
INSERT INTO stretches SELECT place >> 9, count(*) FROM tasks WHERE place IS NOT NULL GROUP BY 1;

CREATE FUNCTION count_places() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stretches SET tasks = tasks - 1 WHERE stretch = old.place >> 9;
    DELETE FROM stretches WHERE stretch = old.place >> 9 AND tasks = 0;
    INSERT INTO stretches SELECT new.place >> 9, 1 WHERE new.place IS NOT NULL
    ON CONFLICT (stretch) DO UPDATE SET tasks = stretches.tasks + 1;
    RETURN NULL;
END $$;
CREATE TRIGGER count_places AFTER UPDATE OF place ON tasks FOR EACH ROW
WHEN ((old.place >> 9) IS DISTINCT FROM (new.place >> 9)) EXECUTE FUNCTION count_places();
