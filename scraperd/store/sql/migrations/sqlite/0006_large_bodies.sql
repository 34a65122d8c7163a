-- A kept body of over 1 MiB has its start in `pages`, and the rest in chunks, which several tasks' pages may share.
-- A row of `bodies` names the pending URL whose fetch wrote those chunks. They are garbage once that URL is not pending
-- and no page refers to them.

CREATE TABLE bodies (id INTEGER PRIMARY KEY, task INTEGER NOT NULL, host INTEGER NOT NULL, ticket INTEGER NOT NULL);
CREATE TABLE chunks (body INTEGER NOT NULL, number INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (body, number));
ALTER TABLE pages ADD COLUMN body INTEGER;
CREATE INDEX pages_by_body ON pages (body) WHERE body IS NOT NULL;
