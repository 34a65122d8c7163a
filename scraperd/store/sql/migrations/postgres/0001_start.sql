-- The tables of the SQLite store, which explains them, and the shards that nodes lease.

CREATE TABLE queue (
    revision bigint NOT NULL, last_id bigint NOT NULL, last_serial bigint NOT NULL,
    slots bigint, default_slots bigint NOT NULL, worked_at float8 NOT NULL, quiet_at float8 NOT NULL,
    boot text, clock_offset float8
);
INSERT INTO queue VALUES (0, 0, 0, NULL, 1, 0, 0, NULL, NULL);

CREATE TABLE tasks (
    id bigint PRIMARY KEY, stage text NOT NULL, status text NOT NULL, name text NOT NULL, place bigint,
    extra_slot bigint NOT NULL, waits_for bigint, owner bigint, expires float8, doc text NOT NULL
);
CREATE INDEX tasks_by_status ON tasks (stage, status, place);
CREATE INDEX tasks_by_name ON tasks (name);

CREATE TABLE task_options (task bigint PRIMARY KEY, doc text NOT NULL);

CREATE TABLE urls (task bigint, n bigint, entry text NOT NULL, input text, PRIMARY KEY (task, n));

CREATE TABLE seen (task bigint, key text COLLATE "C", PRIMARY KEY (task, key));

-- Every row here is deleted sooner or later, and scans step over the dead ones until they are vacuumed.
CREATE TABLE pending (
    task bigint, host bigint, ticket bigint, n bigint NOT NULL, due float8, progress text,
    PRIMARY KEY (task, host, ticket)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE TABLE results (task bigint, n bigint, arrival bigint NOT NULL, result text NOT NULL, PRIMARY KEY (task, n));
-- The condition keeps the planner from taking this index for look-ups by n while it has no statistics.
CREATE INDEX results_by_arrival ON results (task, arrival) WHERE arrival > 0;

CREATE TABLE pages (task bigint, n bigint, page bytea NOT NULL, PRIMARY KEY (task, n));
ALTER TABLE pages ALTER page SET STORAGE EXTERNAL;  -- compressed already

CREATE TABLE hosts (host bigint PRIMARY KEY, rest_until float8 NOT NULL, doc text NOT NULL);
CREATE INDEX hosts_by_rest ON hosts (rest_until);

CREATE TABLE events (task bigint, id bigint, lasting bigint NOT NULL, doc text NOT NULL, PRIMARY KEY (task, id));

CREATE TABLE chores (
    id bigint PRIMARY KEY, task bigint NOT NULL, kind text NOT NULL, source bigint, owner bigint, doc text NOT NULL
);

CREATE TABLE nodes (
    id bigint PRIMARY KEY, name text NOT NULL, pid bigint NOT NULL, version text NOT NULL,
    engines bigint NOT NULL, seen bigint NOT NULL, expires float8
);

CREATE TABLE shards (shard bigint PRIMARY KEY, node bigint REFERENCES nodes ON DELETE SET NULL);
INSERT INTO shards SELECT generate_series(0, 255);
