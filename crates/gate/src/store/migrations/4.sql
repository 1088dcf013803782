-- The digest of the key by which a host finds the call again, where it presents the call twice.
ALTER TABLE calls ADD COLUMN key BLOB;
-- Set once the call's allow has been given a second time, to a host that asks twice.
ALTER TABLE calls ADD COLUMN confirmed INTEGER;
-- The call's id in the undo store, and what could not be saved for it, as JSON.
ALTER TABLE calls ADD COLUMN undo_id TEXT;
ALTER TABLE calls ADD COLUMN not_saved TEXT;
-- The client's process, for a call that was saved. A process below it may not restore files.
ALTER TABLE calls ADD COLUMN client_pid INTEGER;
-- The ticket that lets the call into the sandbox, by which its refusals are found.
ALTER TABLE calls ADD COLUMN ticket TEXT;
