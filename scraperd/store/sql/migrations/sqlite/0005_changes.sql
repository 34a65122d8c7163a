-- For tasks with --since. From this format on, a page with a negative n is the body of the known page with that id.

-- An unfinished task, and the one that it is compared with.
CREATE TABLE baselines (task INTEGER PRIMARY KEY, source INTEGER NOT NULL);
CREATE INDEX baselines_by_source ON baselines (source);

-- The pages that a task has recalled, each with what the comparison of that round made of it.
CREATE TABLE known (
    task INTEGER NOT NULL, id INTEGER NOT NULL, key TEXT NOT NULL, is_good INTEGER NOT NULL,
    round INTEGER NOT NULL, fate TEXT NOT NULL, doc TEXT NOT NULL,
    PRIMARY KEY (task, id), UNIQUE (task, key)
);

-- Its items, each as it was and as it is.
CREATE TABLE things (task INTEGER NOT NULL, key TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (task, key));

-- Where it may have seen less than there is.
CREATE TABLE doubts (task INTEGER NOT NULL, doubt TEXT NOT NULL, PRIMARY KEY (task, doubt)) WITHOUT ROWID;

CREATE TABLE changes (task INTEGER NOT NULL, place INTEGER NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (task, place));
