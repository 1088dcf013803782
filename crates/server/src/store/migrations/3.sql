-- The person whose agents run on a machine, also where a group gets its requests. It is unknown for a group's older machines.
ALTER TABLE tokens ADD COLUMN person TEXT;
UPDATE tokens SET person = owner WHERE kind = 'machine' AND owner NOT LIKE 'group:%';
ALTER TABLE requests ADD COLUMN person TEXT;

-- The sign-in that made an unused link.
ALTER TABLE tokens ADD COLUMN made_by TEXT REFERENCES tokens ON DELETE CASCADE;
CREATE INDEX tokens_by_maker ON tokens (made_by);

-- Why the latest notification did not reach the device.
ALTER TABLE tokens ADD COLUMN push_problem TEXT;

-- As JSON: each approval that a request has been given, with the person who gave it.
ALTER TABLE requests ADD COLUMN approvals TEXT NOT NULL DEFAULT '[]';

-- As in the heading, for filtering.
ALTER TABLE requests ADD COLUMN repository TEXT NOT NULL DEFAULT '';

-- Only the revocation of its machine ends a request early and without an outcome.
UPDATE requests SET outcome = '{"status":"expired","actor":null,"run":"unknown","reason_code":"machine_revoked"}'
WHERE status = 'expired' AND outcome IS NULL AND ended_at < expires_at;

-- The subject of a person who was removed and added again. That account may take the name back.
ALTER TABLE people ADD COLUMN former_subject TEXT;

-- A lapsed group gives no rights. It still shows who could approve after signing in again.
ALTER TABLE claimed_members ADD COLUMN has_lapsed BIGINT NOT NULL DEFAULT 0;

DROP VIEW principals;
CREATE VIEW principals AS
SELECT name AS person, name AS principal FROM people
UNION ALL SELECT person, 'group:' || group_name FROM members
UNION ALL SELECT person, 'group:' || group_name FROM claimed_members WHERE has_lapsed = 0;

CREATE VIEW last_known_principals AS
SELECT person, principal FROM principals
UNION ALL SELECT person, 'group:' || group_name FROM claimed_members WHERE has_lapsed = 1;

-- Until this time, a request that has expired on its machine can still be decided.
ALTER TABLE requests ADD COLUMN parked_until BIGINT;
CREATE INDEX requests_by_parking ON requests (parked_until);
ALTER TABLE requests ADD COLUMN has_agent_gone BIGINT NOT NULL DEFAULT 0;
