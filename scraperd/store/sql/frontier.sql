-- Reads pending URLs for the engines and stores their results, for both stores. queries.py explains the headers.

-- The hosts in a range of keys that have pending URLs. It takes one index lookup for each host, and none for its URLs.
-- name: scan_hosts
-- packed
WITH RECURSIVE walk (host) AS (
    SELECT (SELECT host FROM pending WHERE task = :task AND host >= :low AND host <= :high ORDER BY host LIMIT 1)
    UNION ALL
    SELECT (SELECT host FROM pending WHERE task = :task AND host > walk.host AND host <= :high ORDER BY host LIMIT 1)
    FROM walk WHERE host IS NOT NULL
)
SELECT '' || host AS item FROM walk WHERE host IS NOT NULL LIMIT :limit;

-- The next pending URLs of each host, after the ticket `taken`. A host's rows end early at the one that reaches :bytes,
-- which is marked with a final `true`.
-- name: pending_by_host
-- batch: host bigint, taken bigint
-- packed
SELECT (
    SELECT group_concat(url) FROM (
        SELECT cells || CASE WHEN reached >= :bytes THEN ',true]' ELSE ']' END AS url FROM (
            SELECT cells, sum(length(cells)) OVER (ORDER BY ticket ROWS UNBOUNDED PRECEDING) AS reached FROM (
                SELECT ticket, '[' || host || ',' || ticket || ',' || n || ',' || coalesce(due - :now, 0) || ','
                    || coalesce(progress, 'null') || ','
                    || (SELECT entry FROM urls WHERE task = :task AND n = pending.n) AS cells
                FROM pending WHERE task = :task AND host = batch.host AND ticket > batch.taken
                ORDER BY ticket LIMIT :limit
            ) AS first_rows
        ) AS measured WHERE reached - length(cells) < :bytes
    ) AS host_queue
) AS item FROM batch;

-- name: with_pending
-- batch: task bigint, host bigint
-- packed
SELECT (
    SELECT '[' || task || ',' || host || ']' FROM pending WHERE task = batch.task AND host = batch.host LIMIT 1
) AS item FROM batch;

-- This query is not packed, so that it ends at the first task that it finds. The batch is read in its order.
-- name: first_with_pending
-- batch: task bigint
SELECT task FROM batch
WHERE (SELECT 1 FROM pending WHERE task = batch.task AND host = :host LIMIT 1) IS NOT NULL LIMIT 1;

-- name: still_pending_of_tasks
-- batch: task bigint, host bigint, ticket bigint
-- packed
SELECT (
    SELECT '[' || task || ',' || ticket || ',' || n || ',' || coalesce(progress, 'null') || ']'
    FROM pending WHERE task = batch.task AND host = batch.host AND ticket = batch.ticket
) AS item FROM batch;

-- name: add_results_of_tasks
-- batch: task bigint, n bigint, arrival bigint, result text
INSERT INTO results SELECT task, n, arrival, result FROM batch;
