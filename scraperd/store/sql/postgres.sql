-- PostgreSQL's versions of the queries that differ between the stores, and the leases that only a cluster has.

-- name: lock_queue
SELECT revision FROM queue FOR UPDATE;

-- name: notify
SELECT pg_notify('scraperd', :payload);

-- name: drop_pending
-- batch: host bigint, ticket bigint
DELETE FROM pending WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM pending WHERE task = :task AND host = batch.host AND ticket = batch.ticket) FROM batch
));

-- name: drop_urls
-- batch: n bigint
DELETE FROM urls WHERE task = :task AND n = ANY (ARRAY(SELECT n FROM batch));

-- name: drop_results
-- batch: n bigint
DELETE FROM results WHERE task = :task AND n = ANY (ARRAY(SELECT n FROM batch));

-- name: drop_pages
-- batch: n bigint
DELETE FROM pages WHERE task = :task AND n = ANY (ARRAY(SELECT n FROM batch));

-- name: drop_seen
-- batch: key text
DELETE FROM seen WHERE task = :task AND key = ANY (ARRAY(SELECT key FROM batch));

-- name: purge_pending
DELETE FROM pending WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM pending WHERE task = :task ORDER BY host, ticket LIMIT :limit
));

-- name: clock
SELECT date_part('epoch', clock_timestamp());

-- A node that is in the middle of a write has its row locked, and is skipped until the write has ended.
-- name: evict_nodes
DELETE FROM nodes WHERE id IN (
    SELECT id FROM nodes WHERE expires < date_part('epoch', clock_timestamp()) FOR UPDATE SKIP LOCKED
);

-- The server's timeouts end an open transaction long before the lease. This is for one that they cannot reach,
-- as when its client froze in the middle of a message.
-- name: end_stale_sessions
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND application_name = 'scraperd'
    AND wait_event IN ('ClientRead', 'ClientWrite') AND xact_start IS NOT NULL
    AND state_change < clock_timestamp() - make_interval(secs => :seconds);

-- Runs before a migration. A node checks the format only when it connects, so every node is made to connect again, and
-- the lock delays that check until the new format is committed. A session that waits for its own turn to migrate has yet
-- to check, and is spared. Leases are left to expire, since their nodes may have requests in flight until then.
-- name: disconnect_older_nodes
LOCK TABLE migrations IN ACCESS EXCLUSIVE MODE;
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE datname = current_database() AND application_name = 'scraperd' AND pid <> pg_backend_pid()
    AND wait_event IS DISTINCT FROM 'advisory';

-- name: add_node
INSERT INTO nodes VALUES (:id, :name, :pid, :version, :engines, 0, date_part('epoch', clock_timestamp()) + :lease);

-- name: is_member
SELECT id FROM nodes WHERE id = :id FOR KEY SHARE;

-- name: renew_node
UPDATE nodes SET expires = date_part('epoch', clock_timestamp()) + :lease, engines = :engines, seen = :seen
WHERE id = :id;

-- name: remove_node
DELETE FROM nodes WHERE id = :id;

-- name: nodes
SELECT id, name, pid, version, engines, (SELECT count(*) FROM shards WHERE node = nodes.id), seen
FROM nodes WHERE expires >= date_part('epoch', clock_timestamp()) ORDER BY id;

-- name: shards_of
SELECT shard FROM shards WHERE node = :id;

-- name: claim_shards
UPDATE shards SET node = :id WHERE shard = ANY (ARRAY(
    SELECT shard FROM shards WHERE node IS NULL ORDER BY shard LIMIT :count FOR UPDATE SKIP LOCKED
));

-- name: release_shards
-- batch: shard bigint
UPDATE shards SET node = NULL WHERE node = :id AND shard = ANY (ARRAY(SELECT shard FROM batch));

-- name: mark_known
-- batch: key text
UPDATE known SET round = :round, fate = :fate WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM known WHERE task = :task AND key = batch.key) FROM batch
));
