-- The SQLite store's migration explains this one.

CREATE TABLE jars (task bigint, site text COLLATE "C", cookies bytea NOT NULL, PRIMARY KEY (task, site));
