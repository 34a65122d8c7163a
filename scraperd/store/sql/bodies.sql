-- The chunks of large kept bodies, for both stores. Migration 6 explains the tables.

-- name: is_pending
SELECT 1 FROM pending WHERE task = :task AND host = :host AND ticket = :ticket;

-- name: add_body
INSERT INTO bodies VALUES (:body, :task, :host, :ticket) ON CONFLICT (id) DO NOTHING;

-- name: add_chunk
INSERT INTO chunks VALUES (:body, :number, :data) ON CONFLICT (body, number) DO NOTHING;

-- name: chunk
SELECT data FROM chunks WHERE body = :body AND number = :number;

-- name: unused_bodies
SELECT id FROM bodies
WHERE NOT EXISTS (SELECT 1 FROM pages WHERE body = bodies.id)
    AND NOT EXISTS (SELECT 1 FROM pending WHERE task = bodies.task AND host = bodies.host AND ticket = bodies.ticket);

-- name: purge_chunks
DELETE FROM chunks WHERE body = :body
    AND number <= (SELECT min(number) FROM chunks WHERE body = :body) + :limit - 1;

-- name: delete_body
DELETE FROM bodies WHERE id = :body;
