-- The file or pack that the rule is in.
ALTER TABLE calls ADD COLUMN rule_origin TEXT;

-- 'inside' or 'outside', if a sandbox had a part in the call, and what that refused it, as JSON.
ALTER TABLE calls ADD COLUMN sandbox TEXT;
ALTER TABLE calls ADD COLUMN blocked TEXT;
-- The fingerprint of the input that the host was given, if that is not the model's.
ALTER TABLE calls ADD COLUMN sent BLOB;

-- The trusted rules and wrappers as JSON, for the next trust to be compared with.
ALTER TABLE trusted_policies ADD COLUMN policy TEXT;
ALTER TABLE trusted_policies ADD COLUMN trusted_at INTEGER;

-- What was found when the request was made, as JSON.
ALTER TABLE requests ADD COLUMN context TEXT;
-- Where and with what input an approval has the call run, as JSON.
ALTER TABLE requests ADD COLUMN dispatch TEXT;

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
