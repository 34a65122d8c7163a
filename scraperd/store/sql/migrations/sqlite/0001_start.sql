-- Times are seconds on the store's clock. Columns named doc, entry, input, progress and result hold JSON.

CREATE TABLE queue (
    revision INTEGER NOT NULL,     -- rises with every change that engines must hear of
    last_id INTEGER NOT NULL,
    last_serial INTEGER NOT NULL,  -- numbers nodes, chores and unlisted tasks
    slots INTEGER,                 -- set by command
    default_slots INTEGER NOT NULL,
    worked_at REAL NOT NULL,       -- when a task last gave up its slot
    quiet_at REAL NOT NULL,        -- when the short delays of such tasks are over
    boot TEXT,                     -- the boot during which clock_offset holds
    clock_offset REAL
);
INSERT INTO queue VALUES (0, 0, 0, NULL, 1, 0, 0, NULL, NULL);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    stage TEXT NOT NULL,
    status TEXT NOT NULL,
    name TEXT NOT NULL,
    place INTEGER,  -- its order in the queue; NULL if it is not in it
    extra_slot INTEGER NOT NULL,
    waits_for INTEGER,
    owner INTEGER,  -- the node that is building it
    expires REAL,
    doc TEXT NOT NULL
);
CREATE INDEX tasks_by_status ON tasks (stage, status, place);
CREATE INDEX tasks_by_name ON tasks (name);

CREATE TABLE task_options (task INTEGER PRIMARY KEY, doc TEXT NOT NULL);

CREATE TABLE urls (
    task INTEGER NOT NULL, n INTEGER NOT NULL, entry TEXT NOT NULL, input TEXT,
    PRIMARY KEY (task, n)
) WITHOUT ROWID;

CREATE TABLE seen (task INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (task, key)) WITHOUT ROWID;

CREATE TABLE pending (
    task INTEGER NOT NULL, host INTEGER NOT NULL, ticket INTEGER NOT NULL, n INTEGER NOT NULL, due REAL, progress TEXT,
    PRIMARY KEY (task, host, ticket)
) WITHOUT ROWID;

CREATE TABLE results (
    task INTEGER NOT NULL, n INTEGER NOT NULL, arrival INTEGER NOT NULL, result TEXT NOT NULL,
    PRIMARY KEY (task, n)
) WITHOUT ROWID;
CREATE INDEX results_by_arrival ON results (task, arrival);

CREATE TABLE pages (task INTEGER NOT NULL, n INTEGER NOT NULL, page BLOB NOT NULL, PRIMARY KEY (task, n));

CREATE TABLE hosts (host INTEGER PRIMARY KEY, rest_until REAL NOT NULL, doc TEXT NOT NULL);
CREATE INDEX hosts_by_rest ON hosts (rest_until);

CREATE TABLE events (
    task INTEGER NOT NULL, id INTEGER NOT NULL, lasting INTEGER NOT NULL, doc TEXT NOT NULL,
    PRIMARY KEY (task, id)
) WITHOUT ROWID;

CREATE TABLE chores (
    id INTEGER PRIMARY KEY, task INTEGER NOT NULL, kind TEXT NOT NULL, source INTEGER, owner INTEGER, doc TEXT NOT NULL
);

CREATE TABLE nodes (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, pid INTEGER NOT NULL, version TEXT NOT NULL,
    engines INTEGER NOT NULL, seen INTEGER NOT NULL, expires REAL
);
