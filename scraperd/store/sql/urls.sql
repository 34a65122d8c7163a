-- A task's URLs, results and kept pages, and the state of hosts, for both stores. queries.py explains the headers.
-- Rows are looked up by scalar subqueries and not by joins, so that no query planner can choose a slow plan.

-- name: add_urls
-- batch: n bigint, entry text, input text
INSERT INTO urls SELECT :task, n, entry, input FROM batch;

-- name: replace_entry
UPDATE urls SET entry = :entry WHERE task = :task AND n = :n;

-- name: add_seen
-- batch: key text
INSERT INTO seen SELECT :task, key FROM batch WHERE true ON CONFLICT DO NOTHING;

-- name: add_pending
-- batch: host bigint, ticket bigint, n bigint, due float8, progress text
INSERT INTO pending SELECT :task, host, ticket, n, due, progress FROM batch;

-- For a new task, whose tickets are simply the numbers of its URLs.
-- name: add_fresh_pending
-- batch: host bigint, n bigint
INSERT INTO pending (task, host, ticket, n) SELECT :task, host, n, n FROM batch;

-- name: already_seen
-- batch: key text
-- packed
SELECT (SELECT '"' || key || '"' FROM seen WHERE task = :task AND key = batch.key) AS item FROM batch;

-- name: url_sizes
-- sizes
SELECT octet_length(entry) + coalesce(octet_length(input), 0) AS size
FROM urls WHERE task = :task AND n > :after ORDER BY n LIMIT :limit;

-- name: listed_urls
-- packed
SELECT '[' || n || ',' || entry || ',' || coalesce(input, 'null') || ']' AS item
FROM urls WHERE task = :task AND n > :after ORDER BY n LIMIT :limit;

-- name: last_n
SELECT coalesce(max(n), 0) FROM urls WHERE task = :task;

-- name: count_pending
SELECT count(*) FROM pending WHERE task = :task AND host = :host;

-- name: count_pending_by_host
-- batch: host bigint
-- packed
SELECT '' || (SELECT count(*) FROM pending WHERE task = :task AND host = batch.host) AS item FROM batch;

-- name: pending_sizes
-- sizes
SELECT (SELECT octet_length(entry) + coalesce(octet_length(input), 0) FROM urls WHERE task = :task AND n = pending.n)
    + coalesce((SELECT length(page) FROM pages WHERE task = :task AND n = pending.n), 0) AS size
FROM pending WHERE task = :task ORDER BY host, ticket LIMIT :limit;

-- name: some_pending
-- packed
SELECT '[' || host || ',' || ticket || ',' || n || ','
    || (SELECT entry || ',' || coalesce(input, 'null') FROM urls WHERE task = :task AND n = pending.n) || ']' AS item
FROM pending WHERE task = :task ORDER BY host, ticket LIMIT :limit;

-- name: result_sizes_in_order
-- sizes
SELECT (SELECT octet_length(entry) + coalesce(octet_length(input), 0) FROM urls WHERE task = :task AND n = results.n)
    + octet_length(result) AS size
FROM results WHERE task = :task AND n > :after ORDER BY n LIMIT :limit;

-- name: results_in_order
-- packed
SELECT '[' || n || ',' || arrival || ','
    || (SELECT entry || ',' || coalesce(input, 'null') FROM urls WHERE task = :task AND n = results.n)
    || ',' || result || ']' AS item
FROM results WHERE task = :task AND n > :after ORDER BY n LIMIT :limit;

-- name: result_sizes_by_arrival
-- sizes
SELECT (SELECT octet_length(entry) + coalesce(octet_length(input), 0) FROM urls WHERE task = :task AND n = results.n)
    + octet_length(result) AS size
FROM results WHERE task = :task AND arrival > :after AND arrival > 0 ORDER BY arrival LIMIT :limit;

-- name: results_by_arrival
-- packed
SELECT '[' || n || ',' || arrival || ','
    || (SELECT entry || ',' || coalesce(input, 'null') FROM urls WHERE task = :task AND n = results.n)
    || ',' || result || ']' AS item
FROM results WHERE task = :task AND arrival > :after AND arrival > 0 ORDER BY arrival LIMIT :limit;

-- name: keep_page
INSERT INTO pages VALUES (:task, :n, :page, :body)
ON CONFLICT (task, n) DO UPDATE SET page = excluded.page, body = excluded.body;

-- name: kept_page
SELECT n, page FROM pages WHERE task = :task AND n >= :n ORDER BY n LIMIT 1;

-- name: kept_sizes
-- sizes
SELECT octet_length(entry) + coalesce(octet_length(input), 0)
    + coalesce((SELECT length(page) FROM pages WHERE task = :task AND n = urls.n), 0) AS size
FROM urls WHERE task = :task AND n > :after ORDER BY n LIMIT :limit;

-- name: copy_urls
INSERT INTO urls SELECT :task, n, entry, input FROM urls WHERE task = :source AND n > :after AND n <= :until;

-- name: copy_pages
INSERT INTO pages SELECT :task, n, page, body FROM pages WHERE task = :source AND n > :after AND n <= :until;

-- name: url_numbers
-- packed
SELECT '' || n AS item FROM urls WHERE task = :task AND n > :after ORDER BY n LIMIT :limit;

-- name: save_hosts
-- batch: host bigint, rest_until float8, doc text
INSERT INTO hosts SELECT host, rest_until, doc FROM batch WHERE true
ON CONFLICT (host) DO UPDATE SET rest_until = excluded.rest_until, doc = excluded.doc;

-- name: host_states
-- batch: host bigint
-- packed
SELECT (SELECT '[' || (rest_until - :now) || ',' || doc || ']' FROM hosts WHERE host = batch.host) AS item FROM batch;

-- name: oldest_host_state
SELECT min(rest_until) FROM hosts;

-- name: delete_old_hosts
DELETE FROM hosts WHERE rest_until < :before
    AND rest_until <= (SELECT max(rest_until) FROM (SELECT rest_until FROM hosts ORDER BY 1 LIMIT 2000) AS part);

-- name: purge_urls
DELETE FROM urls WHERE task = :task
    AND n <= (SELECT max(n) FROM (SELECT n FROM urls WHERE task = :task ORDER BY n LIMIT :limit) AS part);

-- name: purge_results
DELETE FROM results WHERE task = :task
    AND n <= (SELECT max(n) FROM (SELECT n FROM results WHERE task = :task ORDER BY n LIMIT :limit) AS part);

-- name: page_sizes
-- sizes
SELECT length(page) AS size FROM pages WHERE task = :task AND n > :after ORDER BY n LIMIT :limit;

-- name: purge_pages
DELETE FROM pages WHERE task = :task
    AND n <= (SELECT max(n) FROM (SELECT n FROM pages WHERE task = :task ORDER BY n LIMIT :limit) AS part);

-- name: purge_seen
DELETE FROM seen WHERE task = :task
    AND key <= (SELECT max(key) FROM (SELECT key FROM seen WHERE task = :task ORDER BY key LIMIT :limit) AS part);
