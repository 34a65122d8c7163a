-- The temporary file in which a list is deduplicated and sorted before it is loaded into the store.

-- name: create
PRAGMA journal_mode = OFF; PRAGMA secure_delete = OFF; PRAGMA cache_size = -4000; PRAGMA threads = 1;
CREATE TABLE lines (key TEXT, host INTEGER, name TEXT, entry TEXT, input TEXT);

-- name: add
INSERT INTO lines VALUES (?, ?, ?, ?, ?);

-- name: sort
CREATE TABLE firsts AS SELECT key, min(rowid) AS line, host FROM lines GROUP BY key ORDER BY key;
CREATE TABLE numbered AS SELECT line, host FROM firsts ORDER BY line;
CREATE TABLE by_host AS SELECT host, rowid AS n FROM numbered ORDER BY host, rowid;

-- name: counts
SELECT count(*), count(*) FILTER (WHERE host = :no_host) FROM numbered;

-- name: busiest
SELECT host, (SELECT name FROM lines WHERE rowid = (SELECT line FROM numbered WHERE rowid = n)), urls
FROM (SELECT host, min(n) AS n, count(*) AS urls FROM by_host GROUP BY host ORDER BY urls DESC LIMIT :limit);

-- name: url_sizes
-- sizes
SELECT octet_length(entry) + coalesce(octet_length(input), 0) AS size
FROM numbered CROSS JOIN lines ON lines.rowid = line WHERE numbered.rowid > :after AND numbered.rowid <= :until;

-- Each of these gives a batch for the store's query of the same name.

-- name: add_urls
SELECT json_group_array(json_array(numbered.rowid, entry, input))
FROM numbered CROSS JOIN lines ON lines.rowid = line WHERE numbered.rowid > :after AND numbered.rowid <= :until;

-- name: add_seen
SELECT json_group_array(json_array(key)) FROM firsts WHERE rowid > :after AND rowid <= :until;

-- name: add_fresh_pending
SELECT json_group_array(json_array(host, n)) FROM by_host WHERE rowid > :after AND rowid <= :until;
