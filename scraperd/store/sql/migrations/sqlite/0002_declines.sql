-- From this format on, a node looks for options that it does not know. One that knows only format 1 would drop them
-- unseen, and the new number alone keeps it out.

-- A task gets no slot while it has a row here. A row lasts as long as the membership of the node that cannot do it.
CREATE TABLE declines (task INTEGER NOT NULL, node INTEGER NOT NULL, PRIMARY KEY (task, node)) WITHOUT ROWID;
