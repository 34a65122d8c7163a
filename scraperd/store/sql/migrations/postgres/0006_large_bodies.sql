-- The SQLite store's migration explains this one.

CREATE TABLE bodies (id bigint PRIMARY KEY, task bigint NOT NULL, host bigint NOT NULL, ticket bigint NOT NULL);
CREATE TABLE chunks (body bigint, number bigint, data bytea NOT NULL, PRIMARY KEY (body, number));
ALTER TABLE chunks ALTER data SET STORAGE EXTERNAL;  -- compressed already
ALTER TABLE pages ADD COLUMN body bigint;
CREATE INDEX pages_by_body ON pages (body) WHERE body IS NOT NULL;
