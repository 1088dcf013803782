-- An expired request is parked until this time. A person can still answer it, and then its call can come again.
ALTER TABLE requests ADD COLUMN parked_until INTEGER;
-- The later call that has taken a parked request's place.
ALTER TABLE requests ADD COLUMN repeated_as INTEGER;
CREATE INDEX parked_requests ON requests (parked_until) WHERE parked_until NOT NULL;

-- The sessions whose held calls are parked at once. The empty id stands for all, and is set by `askgate away`.
CREATE TABLE away (session_id TEXT PRIMARY KEY, until INTEGER) STRICT, WITHOUT ROWID;
