-- An expired request is parked until this time. A person can still answer it, and then its call can come again.
ALTER TABLE requests ADD COLUMN parked_until INTEGER;
-- The later call that was given a parked request's answer, or that ran in its place.
ALTER TABLE requests ADD COLUMN repeated_as INTEGER;
-- Set if the session has ended while the request was parked.
ALTER TABLE requests ADD COLUMN session_ended INTEGER;
CREATE INDEX parked_requests ON requests (parked_until) WHERE parked_until NOT NULL;

-- The sessions whose held calls are parked at once. The empty id stands for all, and is set by `askgate away`.
CREATE TABLE away (session_id TEXT PRIMARY KEY, until INTEGER) STRICT, WITHOUT ROWID;

-- The tool's MCP server has marked it with `readOnlyHint`.
ALTER TABLE tool_schemas ADD COLUMN is_read_only INTEGER NOT NULL DEFAULT FALSE;
