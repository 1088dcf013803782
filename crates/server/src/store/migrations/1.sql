-- For SQLite and PostgreSQL alike. Times are milliseconds since 1970. A principal is `NAME` or `group:NAME`.

-- The signing keys, and the address at which the server last ran.
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE people (
    name TEXT PRIMARY KEY,
    created_at BIGINT NOT NULL
);

CREATE TABLE members (
    person TEXT NOT NULL REFERENCES people,
    group_name TEXT NOT NULL,
    PRIMARY KEY (person, group_name)
);

-- The principals that each person answers to.
CREATE VIEW principals AS
SELECT name AS person, name AS principal FROM people
UNION ALL SELECT person, 'group:' || group_name FROM members;

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL CHECK (kind IN ('machine', 'device', 'personal', 'link')),
    name TEXT NOT NULL,
    owner TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    used_at BIGINT,
    expires_at BIGINT,
    -- A device's Web Push subscription, as JSON.
    push TEXT
);
CREATE INDEX tokens_by_owner ON tokens (owner);

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    token_id TEXT NOT NULL,
    machine TEXT NOT NULL,
    owner TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    heading TEXT NOT NULL,
    -- The names in the heading, for searching.
    keywords TEXT NOT NULL,
    -- These three follow the decision, and then the machine's outcome, which may differ.
    status TEXT NOT NULL CHECK (status IN ('pending', 'approved', 'denied', 'expired')),
    actor TEXT,
    ended_at BIGINT,
    outcome TEXT
);
CREATE INDEX requests_by_time ON requests (created_at, id);
CREATE INDEX requests_by_status ON requests (status, expires_at);
CREATE INDEX requests_by_token ON requests (token_id, status);

-- All that may quote a call. A row is deleted some time after its request has ended.
CREATE TABLE inputs (
    request_id TEXT PRIMARY KEY REFERENCES requests,
    summary TEXT,
    title TEXT,
    message TEXT,
    offer TEXT NOT NULL,
    detail TEXT NOT NULL
);

-- Who sees a request, beside the admins.
CREATE TABLE audience (
    request_id TEXT NOT NULL REFERENCES requests,
    principal TEXT NOT NULL,
    PRIMARY KEY (request_id, principal)
);

CREATE TABLE decisions (
    request_id TEXT PRIMARY KEY REFERENCES requests,
    decision TEXT NOT NULL CHECK (decision IN ('allow', 'deny')),
    actor TEXT NOT NULL,
    reach TEXT NOT NULL CHECK (reach IN ('once', 'session')),
    decided_at BIGINT NOT NULL
);
