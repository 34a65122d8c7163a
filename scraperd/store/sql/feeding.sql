-- What the engines are fed from and what they bring back, for both stores. queries.py explains the headers.

-- name: scan_hosts
-- packed
WITH RECURSIVE walk (host) AS (
    SELECT (SELECT host FROM pending WHERE task = :task AND host >= :low AND host <= :high ORDER BY host LIMIT 1)
    UNION ALL
    SELECT (SELECT host FROM pending WHERE task = :task AND host > walk.host AND host <= :high ORDER BY host LIMIT 1)
    FROM walk WHERE host IS NOT NULL
)
SELECT '' || host AS item FROM walk WHERE host IS NOT NULL LIMIT :limit;

-- A lane's rows end early, with the one that reaches :bytes, and that one says so.
-- name: jobs
-- batch: host bigint, taken bigint
-- packed
SELECT (
    SELECT group_concat(job) FROM (
        SELECT cells || CASE WHEN reached >= :bytes THEN ',true]' ELSE ']' END AS job FROM (
            SELECT cells, sum(length(cells)) OVER (ORDER BY ticket ROWS UNBOUNDED PRECEDING) AS reached FROM (
                SELECT ticket, '[' || host || ',' || ticket || ',' || n || ',' || coalesce(due - :now, 0) || ','
                    || coalesce(progress, 'null') || ','
                    || (SELECT entry FROM urls WHERE task = :task AND n = pending.n) AS cells
                FROM pending WHERE task = :task AND host = batch.host AND ticket > batch.taken
                ORDER BY ticket LIMIT :limit
            ) AS first_rows
        ) AS measured WHERE reached - length(cells) < :bytes
    ) AS lane
) AS item FROM batch;

-- name: with_pending
-- batch: task bigint, host bigint
-- packed
SELECT (
    SELECT '[' || task || ',' || host || ']' FROM pending WHERE task = batch.task AND host = batch.host LIMIT 1
) AS item FROM batch;

-- Not packed, so that the search ends at the first that it finds. The batch is read in its order.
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
