-- A task's cookies for each site, as msgpack. From this format on, a task's stage may be 'login'.

CREATE TABLE jars (task INTEGER NOT NULL, site TEXT NOT NULL, cookies BLOB NOT NULL, PRIMARY KEY (task, site));
