-- The digest of the key by which a host finds the call again, where it presents the call twice.
ALTER TABLE calls ADD COLUMN key BLOB;
-- Set once the call's allow has been given a second time, to a host that asks twice.
ALTER TABLE calls ADD COLUMN confirmed INTEGER;
