-- The file or pack that the rule is in.
ALTER TABLE calls ADD COLUMN rule_origin TEXT;

-- The trusted rules and wrappers as JSON, for the next trust to be compared with.
ALTER TABLE trusted_policies ADD COLUMN policy TEXT;
ALTER TABLE trusted_policies ADD COLUMN trusted_at INTEGER;
