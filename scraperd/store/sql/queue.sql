-- Tasks, slots, events and background work, for both stores. queries.py explains the headers.
-- The table `chores` holds background work. A task's `place` orders the queue, and may have gaps.

-- name: queue
SELECT revision, slots, default_slots, worked_at, quiet_at FROM queue;

-- name: bump_revision
UPDATE queue SET revision = revision + 1;

-- name: next_id
UPDATE queue SET last_id = last_id + 1;
SELECT last_id FROM queue;

-- Serial numbers identify nodes, background work and unlisted tasks.
-- name: next_serial
UPDATE queue SET last_serial = last_serial + 1;
SELECT last_serial FROM queue;

-- name: set_slots
UPDATE queue SET slots = :slots;

-- name: set_default_slots
UPDATE queue SET default_slots = :slots;

-- name: record_quiet_time
UPDATE queue SET worked_at = :now, quiet_at = CASE WHEN quiet_at > :quiet_at THEN quiet_at ELSE :quiet_at END;

-- name: task
SELECT doc, (SELECT doc FROM task_options WHERE task = :id) FROM tasks WHERE id = :id;

-- name: tasks_by_id
-- batch: id bigint
-- packed
SELECT (
    SELECT '[' || doc || ',' || (SELECT doc FROM task_options WHERE task = batch.id) || ']' FROM tasks WHERE id = batch.id
) AS item FROM batch;

-- name: newest_named
SELECT id FROM tasks WHERE name = :name AND stage = 'listed' ORDER BY name DESC, stage DESC, id DESC LIMIT 1;

-- name: unfinished_named
SELECT id FROM tasks WHERE name = :name AND stage = 'listed' AND status <> 'completed' AND id <> :id ORDER BY id DESC;

-- name: listed_tasks
-- packed
SELECT '[' || doc || ',' || (SELECT doc FROM task_options WHERE task = tasks.id) || ']' AS item
FROM tasks WHERE stage = 'listed' AND (CASE WHEN place IS NULL THEN 1 ELSE 0 END) = :completed ORDER BY place, id;

-- name: slot_holders
-- packed
SELECT '[' || doc || ',' || (SELECT doc FROM task_options WHERE task = tasks.id) || ']' AS item
FROM tasks WHERE stage IN ('listed', 'trial', 'login') AND status IN ('work', 'paused') ORDER BY place;

-- name: working_options
SELECT DISTINCT (SELECT doc FROM task_options WHERE task = tasks.id) FROM tasks
WHERE stage IN ('listed', 'trial', 'login') AND status = 'work';

-- name: listed_slot_holders
-- packed
SELECT doc AS item FROM tasks WHERE stage = 'listed' AND status IN ('work', 'paused');

-- A trigger keeps `tallies` up to date. `backlog` counts the pending URLs of the tasks that hold no slot.
-- name: counts_by_status
SELECT status, tasks, backlog FROM tallies;

-- name: save_task
INSERT INTO tasks (id, stage, status, name, extra_slot, waits_for, owner, expires, backlog, is_good, job, doc)
VALUES (:id, :stage, :status, :name, :extra_slot, :waits_for, :owner, :expires, :backlog, :is_good, :job, :doc)
ON CONFLICT (id) DO UPDATE SET
    stage = excluded.stage, status = excluded.status, name = excluded.name, extra_slot = excluded.extra_slot,
    waits_for = excluded.waits_for, owner = excluded.owner, expires = excluded.expires, backlog = excluded.backlog,
    is_good = excluded.is_good, job = excluded.job, doc = excluded.doc;

-- name: save_options
INSERT INTO task_options VALUES (:task, :doc) ON CONFLICT (task) DO UPDATE SET doc = excluded.doc;

-- name: append_to_queue
UPDATE tasks SET place = (SELECT coalesce(max(place), 0) + 1 FROM tasks WHERE place IS NOT NULL) WHERE id = :id;

-- name: set_place
UPDATE tasks SET place = :place WHERE id = :id;

-- The table `stretches` counts the tasks in each 512 places, so this need not count the whole queue.
-- name: position
SELECT CAST(
    (SELECT coalesce(sum(tasks), 0) FROM stretches WHERE stretch < own.place >> 9)
    + (SELECT count(*) FROM tasks WHERE place BETWEEN (own.place >> 9) << 9 AND own.place) AS bigint
) FROM tasks AS own WHERE id = :id;

-- name: place_at
SELECT place FROM tasks WHERE place IS NOT NULL ORDER BY place LIMIT 1 OFFSET :index;

-- name: shift_places
UPDATE tasks SET place = place + 1 WHERE place >= :place;

-- Two counts are used instead of IN, with which a plan that was made for a short queue may read every listed task.
-- name: slots_used
SELECT (SELECT count(*) FROM tasks WHERE stage = 'listed' AND status = 'work' AND extra_slot = 0)
    + (SELECT count(*) FROM tasks WHERE stage = 'listed' AND status = 'paused' AND extra_slot = 0);

-- name: next_waiting_task
SELECT id FROM tasks WHERE stage = 'listed' AND status = 'waitSlot' AND waits_for IS NULL AND extra_slot = :extra_slot
    AND id NOT IN (SELECT task FROM declines)
ORDER BY waits_for, place LIMIT 1;

-- name: add_decline
INSERT INTO declines VALUES (:task, :node) ON CONFLICT DO NOTHING;

-- name: expired_declines
SELECT task FROM declines WHERE node NOT IN (SELECT id FROM nodes) LIMIT 1;

-- name: delete_expired_declines
DELETE FROM declines WHERE node NOT IN (SELECT id FROM nodes);

-- name: delete_own_declines
DELETE FROM declines WHERE node = :node;

-- name: delete_declines
DELETE FROM declines WHERE task = :task;

-- name: dependents
SELECT id FROM tasks WHERE stage = 'listed' AND status IN ('waitSlot', 'stopped') AND waits_for = :id;

-- A task outlives its --keep while background work or a comparison still needs it, or its changes are undelivered.
-- name: expired_tasks
SELECT id FROM tasks
WHERE stage = 'listed' AND status = 'completed' AND expires <= :now
    AND NOT EXISTS (SELECT 1 FROM chores WHERE tasks.id IN (chores.task, chores.source))
    AND NOT EXISTS (SELECT 1 FROM baselines WHERE source = tasks.id)
    AND NOT (is_good = 1 AND EXISTS (SELECT 1 FROM undelivered WHERE task = tasks.id))
LIMIT 100;

-- name: unlisted_tasks
SELECT id, stage, (SELECT id FROM nodes WHERE id = tasks.owner) FROM tasks
WHERE stage IN ('building', 'trial', 'gone')
    AND NOT EXISTS (SELECT 1 FROM chores WHERE chores.source = tasks.id);

-- name: unlisted_task
SELECT id FROM tasks WHERE id = :id AND stage <> 'listed' AND NOT EXISTS (SELECT 1 FROM chores WHERE source = :id);

-- name: delete_task
DELETE FROM tasks WHERE id = :task;

-- name: delete_options
DELETE FROM task_options WHERE task = :task;

-- name: add_event
INSERT INTO events VALUES (:task, :id, :lasting, :doc);

-- name: trim_events
DELETE FROM events WHERE task = :task AND id <= :id AND lasting = 0;

-- name: events
-- packed
SELECT doc AS item FROM events WHERE task = :task AND id > :after ORDER BY id;

-- name: delete_events
DELETE FROM events WHERE task = :task;

-- name: save_work
INSERT INTO chores VALUES (:id, :task, :kind, :source, :owner, :doc) ON CONFLICT (id) DO UPDATE SET doc = excluded.doc;

-- name: work_by_id
SELECT doc FROM chores WHERE id = :id AND owner = :owner;

-- name: first_work_of_task
SELECT min(id) FROM chores WHERE task = :task AND kind <> 'hook';

-- name: all_work
SELECT doc, (SELECT id FROM nodes WHERE id = chores.owner) FROM chores ORDER BY id;

-- Changes no row if another live node owns the work.
-- name: claim_work
UPDATE chores SET owner = :owner
WHERE id = :id AND NOT EXISTS (SELECT 1 FROM nodes WHERE id = chores.owner AND id <> :owner);

-- name: release_work
UPDATE chores SET owner = NULL WHERE id = :id;

-- name: delete_work
DELETE FROM chores WHERE id = :id;

-- Copying a baseline (the kind 'recall') goes on when its source is deleted, and delays the purge until it ends.
-- name: cancel_work_of_task
DELETE FROM chores WHERE kind <> 'hook' AND (task = :task OR (source = :task AND kind <> 'recall'));
