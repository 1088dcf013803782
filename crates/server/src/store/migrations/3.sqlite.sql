UPDATE requests SET repository = json_extract(heading, '$.repository');

DROP TRIGGER decision_needs_pending;
CREATE TRIGGER decision_needs_pending BEFORE INSERT ON decisions
WHEN (SELECT status <> 'pending' AND parked_until IS NULL FROM requests WHERE id = NEW.request_id)
BEGIN SELECT RAISE(ABORT, 'only a pending request can be decided, or a parked one'); END;
