-- Times are milliseconds since 1970. Every process parses this schema at start-up, so it is kept small.

-- One row each time a host presents a call: its life, and its audit record.
CREATE TABLE calls (
    -- The time in microseconds, raised where needed to keep order. It spares an index on `at`.
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    host TEXT NOT NULL,
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    tool_use_id TEXT NOT NULL,
    tool TEXT NOT NULL,
    external INTEGER NOT NULL,
    fingerprint BLOB NOT NULL,
    cwd TEXT NOT NULL,
    project TEXT NOT NULL,
    stage TEXT NOT NULL,
    effect TEXT NOT NULL,
    rule_id TEXT,
    reason_code TEXT,
    policy_version INTEGER,
    policy_digest TEXT,
    approval_id TEXT,
    enforced INTEGER NOT NULL,
    wrote_back INTEGER NOT NULL DEFAULT 0,
    ran INTEGER,
    remark TEXT,
    -- Masked. NULL once pruned from the audit, while the row still guards against a repeat.
    input TEXT
) STRICT;
CREATE INDEX calls_by_id ON calls (tool_use_id, session_id);
CREATE INDEX calls_by_session ON calls (session_id);
CREATE INDEX calls_by_tool ON calls (tool);
CREATE INDEX calls_by_effect ON calls (effect);
CREATE INDEX calls_by_rule ON calls (rule_id);
CREATE INDEX calls_by_project ON calls (project);

CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    call INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    tool_use_id TEXT NOT NULL,
    matched_rule TEXT,
    reason_code TEXT,
    advice TEXT,
    policy_version INTEGER NOT NULL,
    client_pid INTEGER,
    status TEXT NOT NULL CHECK (status IN ('pending', 'approved', 'denied', 'expired')),
    -- Set until the call has its final answer: an approval that is not spent yet can still lapse.
    open INTEGER NOT NULL DEFAULT 1,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    input TEXT NOT NULL,
    UNIQUE (tool_use_id, session_id, agent_id)
) STRICT;
CREATE INDEX open_requests ON requests (expires_at) WHERE open;

CREATE TABLE decisions (
    approval_id TEXT PRIMARY KEY,
    decision TEXT NOT NULL,
    actor TEXT NOT NULL,
    reason_code TEXT,
    message TEXT,
    note TEXT,
    decided_at INTEGER NOT NULL
) STRICT;

CREATE TRIGGER status_is_final BEFORE UPDATE ON requests
WHEN OLD.status <> 'pending' AND NEW.status <> OLD.status OR NEW.open > OLD.open
BEGIN SELECT RAISE(ABORT, 'a settled request never changes'); END;

CREATE TRIGGER request_is_fixed BEFORE UPDATE OF id, call, tool_use_id, input, expires_at ON requests
BEGIN SELECT RAISE(ABORT, 'what a request asks never changes'); END;

CREATE TRIGGER decision_is_final BEFORE UPDATE ON decisions
BEGIN SELECT RAISE(ABORT, 'a decision never changes'); END;

-- For people with `sqlite3`. A lapse is written down only when askgate next runs, so the views work it out.
CREATE VIEW lapsed AS SELECT id FROM requests
WHERE open AND (julianday() - 2440587.5) * 864e5 NOT BETWEEN created_at - 60000 AND expires_at;

CREATE VIEW audit AS SELECT datetime(at / 1000, 'unixepoch') time, session_id, tool_use_id, project, tool, input,
    iif(approval_id IN lapsed, 'deny', effect) effect, rule_id,
    iif(approval_id IN lapsed, 'approval_expired', reason_code) reason_code, approval_id, ran, enforced
FROM calls WHERE input NOT NULL;

CREATE VIEW approvals AS SELECT id approval_id, datetime(created_at / 1000, 'unixepoch') time, matched_rule,
    iif(status = 'pending' AND id IN lapsed, 'expired', status) status, actor, (decided_at - created_at) / 1e3 seconds
FROM requests LEFT JOIN decisions ON approval_id = id;

CREATE TABLE tool_schemas (tool TEXT PRIMARY KEY, source TEXT NOT NULL, stored_at INTEGER NOT NULL, schema TEXT NOT NULL) STRICT;

CREATE TABLE trusted_policies (repository TEXT, digest TEXT, PRIMARY KEY (repository, digest)) STRICT, WITHOUT ROWID;
