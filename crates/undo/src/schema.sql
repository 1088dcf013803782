-- Times are microseconds since 1970. Paths are bytes, and a folder's path ends in a slash.

-- Each state in which a look has found a file, a symlink or a folder. `until` is NULL for the present one.
CREATE TABLE versions (
    id INTEGER PRIMARY KEY,
    folder BLOB NOT NULL,
    name BLOB NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    mode INTEGER NOT NULL,
    size INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    settled INTEGER NOT NULL,
    hash BLOB,
    kept TEXT NOT NULL,
    repository BLOB,
    flaw TEXT
) STRICT;
CREATE INDEX versions_by_path ON versions (folder, name, until);
CREATE INDEX versions_by_start ON versions (since);
CREATE INDEX versions_by_end ON versions (until) WHERE until NOT NULL;
CREATE INDEX flawed_versions ON versions (folder) WHERE until IS NULL AND flaw NOT NULL;

-- The folders whose present versions are known to match a listing with this digest.
CREATE TABLE folders (folder BLOB PRIMARY KEY, digest INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE contents (hash BLOB, position INTEGER, chunk BLOB NOT NULL, PRIMARY KEY (hash, position)) STRICT, WITHOUT ROWID;
CREATE TABLE chunks (digest BLOB PRIMARY KEY, bytes BLOB NOT NULL) STRICT;

-- The calls that are running or have changed something. Each list of paths is separated by zero bytes.
CREATE TABLE calls (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    started INTEGER NOT NULL,
    ended INTEGER,
    finished INTEGER NOT NULL DEFAULT 0,
    roots BLOB NOT NULL,
    named BLOB NOT NULL,
    unseen BLOB NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX open_calls ON calls (started) WHERE ended IS NULL;

-- When and where each session has worked.
CREATE TABLE sessions (
    id TEXT, roots BLOB, first INTEGER NOT NULL, last INTEGER NOT NULL, PRIMARY KEY (id, roots)
) STRICT, WITHOUT ROWID;

-- `objects` is the size of the git objects that only the store still has.
CREATE TABLE state (clock INTEGER NOT NULL, pruned INTEGER NOT NULL, objects INTEGER NOT NULL) STRICT;
INSERT INTO state VALUES (0, 0, 0);

PRAGMA user_version = 1;
