-- Where each session started, for a host whose calls do not tell.
CREATE TABLE sessions (id TEXT PRIMARY KEY, root TEXT NOT NULL, at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
