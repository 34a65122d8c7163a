-- The SQLite store's migration explains this one.

CREATE TABLE baselines (task bigint PRIMARY KEY, source bigint NOT NULL);
CREATE INDEX baselines_by_source ON baselines (source);

CREATE TABLE known (
    task bigint, id bigint, key text COLLATE "C" NOT NULL, is_good bigint NOT NULL,
    round bigint NOT NULL, fate text NOT NULL, doc text NOT NULL,
    UNIQUE (task, key)
);
-- The condition keeps the planner from taking this index for look-ups by key while it has no statistics.
CREATE INDEX known_by_id ON known (task, id) WHERE id > 0;

CREATE TABLE things (task bigint, key text COLLATE "C", doc text NOT NULL, PRIMARY KEY (task, key));

CREATE TABLE doubts (task bigint, doubt text COLLATE "C", PRIMARY KEY (task, doubt));

CREATE TABLE changes (task bigint, place bigint, doc text NOT NULL, PRIMARY KEY (task, place));
