-- The SQLite store's migration explains this one.

CREATE TABLE held_names (name text PRIMARY KEY, node bigint NOT NULL, token text NOT NULL);

CREATE TABLE undelivered (task bigint PRIMARY KEY, receipt text);
