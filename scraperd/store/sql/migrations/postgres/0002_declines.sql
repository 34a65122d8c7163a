-- The SQLite store's migration explains this one.

CREATE TABLE declines (task bigint, node bigint, PRIMARY KEY (task, node));
