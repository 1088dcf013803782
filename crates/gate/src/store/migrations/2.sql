-- The file or pack that the rule is in.
ALTER TABLE calls ADD COLUMN rule_origin TEXT;

-- The trusted rules and wrappers as JSON, for the next trust to be compared with.
ALTER TABLE trusted_policies ADD COLUMN policy TEXT;
ALTER TABLE trusted_policies ADD COLUMN trusted_at INTEGER;

-- What was found when the request was made, as JSON.
ALTER TABLE requests ADD COLUMN context TEXT;

CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    approval_id TEXT NOT NULL,
    actor TEXT NOT NULL,
    repository TEXT NOT NULL,
    -- NULL if it holds for every session.
    session_id TEXT,
    created_at INTEGER NOT NULL,
    -- Brought forward when it is revoked, or its session ends.
    ends_at INTEGER NOT NULL,
    revoked_by TEXT,
    kinds TEXT NOT NULL
) STRICT;

-- The projects that are not at the root of their repository's main worktree. They may be gone when the audit is read.
CREATE TABLE worktrees (project TEXT PRIMARY KEY, repository TEXT NOT NULL) STRICT, WITHOUT ROWID;
