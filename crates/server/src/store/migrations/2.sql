-- As JSON: the approvals that a request still needs, and the people who have given theirs.
ALTER TABLE requests ADD COLUMN waits_for TEXT NOT NULL DEFAULT '[]';
ALTER TABLE requests ADD COLUMN approved_by TEXT NOT NULL DEFAULT '[]';
UPDATE requests SET waits_for = '[{"rule":null,"any_of":["' || owner || '"],"others_only":false}]' WHERE status = 'pending';

-- The person's issuer and subject, if they sign in by OpenID Connect.
ALTER TABLE people ADD COLUMN subject TEXT;
-- When the groups that the provider named stop counting, however the person is signed in.
ALTER TABLE people ADD COLUMN claims_end_at BIGINT;
CREATE UNIQUE INDEX people_by_subject ON people (subject);

-- The groups that the provider named at the person's latest sign-in.
CREATE TABLE claimed_members (
    person TEXT NOT NULL REFERENCES people,
    group_name TEXT NOT NULL,
    PRIMARY KEY (person, group_name)
);

DROP VIEW principals;
CREATE VIEW principals AS
SELECT name AS person, name AS principal FROM people
UNION ALL SELECT person, 'group:' || group_name FROM members
UNION ALL SELECT person, 'group:' || group_name FROM claimed_members;

-- The provider may still vouch for them, so they are kept out until they are added again.
CREATE TABLE removed_people (name TEXT PRIMARY KEY, subject TEXT);

-- When a sign-in ends, however much it is used. A link passes it on to the sign-in that it becomes.
ALTER TABLE tokens ADD COLUMN ends_at BIGINT;

CREATE INDEX decisions_by_time ON decisions (decided_at, request_id);
