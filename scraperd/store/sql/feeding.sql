-- What the engines are fed from, for both stores. queries.py explains the headers.

-- name: scan_hosts
-- packed
WITH RECURSIVE walk (host) AS (
    SELECT (SELECT host FROM pending WHERE task = :task AND host >= :low AND host <= :high ORDER BY host LIMIT 1)
    UNION ALL
    SELECT (SELECT host FROM pending WHERE task = :task AND host > walk.host AND host <= :high ORDER BY host LIMIT 1)
    FROM walk WHERE host IS NOT NULL
)
SELECT '' || host AS item FROM walk WHERE host IS NOT NULL LIMIT :limit;

-- name: jobs
-- batch: host bigint, taken bigint
-- packed
SELECT (
    SELECT group_concat(job) FROM (
        SELECT '[' || host || ',' || ticket || ',' || n || ',' || coalesce(due - :now, 0) || ','
            || coalesce(progress, 'null') || ',' || (SELECT entry FROM urls WHERE task = :task AND n = pending.n)
            || ']' AS job
        FROM pending WHERE task = :task AND host = batch.host AND ticket > batch.taken ORDER BY ticket LIMIT :limit
    ) AS lane
) AS item FROM batch;
