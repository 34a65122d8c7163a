-- Change detection for tasks with --since, for both stores. queries.py explains the headers.
--
-- The table `known` holds a task's copy of its baseline's pages, and its column `fate` what the comparison `round` found
-- out about each. `things` holds the tracked items, and `doubts` the gaps that changes/deletions.py describes.

-- name: newest_completed
SELECT max(id) FROM tasks WHERE name = :name AND stage = 'listed' AND status = 'completed';

-- name: add_baseline
INSERT INTO baselines VALUES (:task, :source);

-- name: drop_baseline
DELETE FROM baselines WHERE task = :task;

-- name: compared_with
SELECT min(task) FROM baselines WHERE source = :source;

-- name: copied_by
SELECT min(task) FROM chores WHERE kind = 'recall' AND source = :source;

-- name: next_comparison
SELECT min(id) FROM chores WHERE task = :task AND kind = 'compare';

-- A page that was read replaces one with the same key that failed. Otherwise the first one stays.
-- name: add_known
-- batch: id bigint, key text, is_good bigint, doc text
INSERT INTO known SELECT :task, id, key, is_good, 0, '', doc FROM batch WHERE true
ON CONFLICT (task, key) DO UPDATE SET id = excluded.id, is_good = 1, doc = excluded.doc
WHERE known.is_good < excluded.is_good;

-- The body of a baseline's page is kept in `pages` under the page's id, negated.
-- name: copy_baseline_bodies
-- batch: n bigint, id bigint
INSERT INTO pages SELECT :task, -id, page, body
FROM (
    SELECT id, (SELECT page FROM pages WHERE task = :source AND n = batch.n) AS page,
        (SELECT body FROM pages WHERE task = :source AND n = batch.n) AS body
    FROM batch
) AS found
WHERE page IS NOT NULL;

-- name: drop_baseline_bodies
DELETE FROM pages WHERE task = :task AND n < -:after AND n >= -:until
    AND (SELECT fate FROM known WHERE task = :task AND id = -pages.n AND id > 0 AND round = :round) IN ('read', 'gone');

-- name: known
SELECT doc FROM known WHERE task = :task AND key = :key;

-- name: known_by_key
-- batch: key text
-- packed
SELECT (SELECT '["' || key || '",' || doc || ']' FROM known WHERE task = :task AND key = batch.key) AS item FROM batch;

-- name: known_sizes
-- sizes
SELECT octet_length(doc) AS size FROM known WHERE task = :task AND id > :after AND id > 0 ORDER BY id LIMIT :limit;

-- name: known_not_seen
-- packed
SELECT '["' || key || '",' || doc || ']' AS item
FROM known WHERE task = :task AND id > :after AND id > 0 AND id <= :until AND round <> :round ORDER BY id;

-- The good pages that the task neither read again nor found to be gone, which the next run inherits.
-- name: known_carried
-- packed
SELECT doc AS item FROM known
WHERE task = :task AND id > :after AND id > 0 AND id <= :until AND is_good = 1 AND (round <> :round OR fate = 'unknown')
ORDER BY id;

-- name: known_in_range
-- packed
SELECT doc AS item FROM known WHERE task = :task AND id > :after AND id > 0 AND id <= :until ORDER BY id;

-- name: items_by_key
-- batch: key text
-- packed
SELECT (SELECT '["' || key || '",' || doc || ']' FROM things WHERE task = :task AND key = batch.key) AS item FROM batch;

-- name: item_sizes
-- sizes
SELECT octet_length(doc) AS size FROM things WHERE task = :task AND key > :after ORDER BY key LIMIT :limit;

-- name: items_after
-- packed
SELECT '["' || key || '",' || doc || ']' AS item FROM things WHERE task = :task AND key > :after ORDER BY key LIMIT :limit;

-- name: save_items
-- batch: key text, doc text
INSERT INTO things SELECT :task, key, doc FROM batch WHERE true ON CONFLICT (task, key) DO UPDATE SET doc = excluded.doc;

-- name: add_gaps
-- batch: doubt text
INSERT INTO doubts SELECT :task, doubt FROM batch WHERE true ON CONFLICT DO NOTHING;

-- name: count_gaps
-- batch: doubt text
SELECT count((SELECT 1 FROM doubts WHERE task = :task AND doubt = batch.doubt)) FROM batch;

-- name: gaps_among
-- batch: doubt text
SELECT doubt FROM batch WHERE (SELECT 1 FROM doubts WHERE task = :task AND doubt = batch.doubt) IS NOT NULL;

-- name: add_changes
-- batch: place bigint, doc text
INSERT INTO changes SELECT :task, place, doc FROM batch;

-- name: change_sizes
-- sizes
SELECT octet_length(doc) AS size FROM changes WHERE task = :task AND place > :after ORDER BY place LIMIT :limit;

-- name: changes
-- packed
SELECT '[' || place || ',' || doc || ']' AS item
FROM changes WHERE task = :task AND place > :after AND place < :before ORDER BY place LIMIT :limit;

-- name: purge_changes
DELETE FROM changes WHERE task = :task
    AND place <= (SELECT max(place) FROM (SELECT place FROM changes WHERE task = :task ORDER BY place LIMIT :limit) AS part);

-- name: purge_known
DELETE FROM known WHERE task = :task AND id > 0
    AND id <= (SELECT max(id) FROM (SELECT id FROM known WHERE task = :task AND id > 0 ORDER BY id LIMIT :limit) AS part);

-- name: purge_items
DELETE FROM things WHERE task = :task
    AND key <= (SELECT max(key) FROM (SELECT key FROM things WHERE task = :task ORDER BY key LIMIT :limit) AS part);

-- name: purge_gaps
DELETE FROM doubts WHERE task = :task
    AND doubt <= (SELECT max(doubt) FROM (SELECT doubt FROM doubts WHERE task = :task ORDER BY doubt LIMIT :limit) AS part);
