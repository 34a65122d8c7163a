-- What `scraperctl run` needs to recover from a client that was killed.

-- The names that a client is running, each with the node that it is connected to. Only a cluster uses this table.
CREATE TABLE held_names (name TEXT PRIMARY KEY, node INTEGER NOT NULL, token TEXT NOT NULL) WITHOUT ROWID;

-- The runs whose changes a client was to write, and has not reported as written.
-- `receipt` is the client's description of the file that was about to be put in place with them.
CREATE TABLE undelivered (task INTEGER PRIMARY KEY, receipt TEXT);
