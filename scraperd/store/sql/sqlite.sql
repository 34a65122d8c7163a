-- SQLite's versions of the queries that differ between the stores.

-- name: drop_pending
-- batch: host bigint, ticket bigint
DELETE FROM pending WHERE (task, host, ticket) IN (SELECT :task, host, ticket FROM batch);

-- name: drop_urls
-- batch: n bigint
DELETE FROM urls WHERE task = :task AND n IN (SELECT n FROM batch);

-- name: drop_results
-- batch: n bigint
DELETE FROM results WHERE task = :task AND n IN (SELECT n FROM batch);

-- name: drop_pages
-- batch: n bigint
DELETE FROM pages WHERE task = :task AND n IN (SELECT n FROM batch);

-- name: drop_seen
-- batch: key text
DELETE FROM seen WHERE task = :task AND key IN (SELECT key FROM batch);

-- name: purge_pending
DELETE FROM pending WHERE (task, host, ticket) IN (
    SELECT task, host, ticket FROM pending WHERE task = :task ORDER BY host, ticket LIMIT :limit
);

-- The lock on the state folder makes this node the only one, so its membership needs no lease.

-- name: evict_nodes
DELETE FROM nodes;

-- name: add_node
INSERT INTO nodes VALUES (:id, :name, :pid, :version, :engines, 0, NULL);

-- name: is_member
SELECT id FROM nodes WHERE id = :id;

-- name: clock
SELECT boot, clock_offset FROM queue;

-- name: set_clock
UPDATE queue SET boot = :boot, clock_offset = :offset;

-- name: mark_known
-- batch: key text
UPDATE known SET round = :round, fate = :fate WHERE task = :task AND key IN (SELECT key FROM batch);
