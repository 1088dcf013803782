CREATE TRIGGER decision_needs_pending BEFORE INSERT ON decisions
WHEN (SELECT status FROM requests WHERE id = NEW.request_id) <> 'pending'
BEGIN SELECT RAISE(ABORT, 'only a pending request can be decided'); END;

CREATE TRIGGER decision_is_final BEFORE UPDATE ON decisions
BEGIN SELECT RAISE(ABORT, 'a decision never changes'); END;

CREATE TRIGGER decision_is_kept BEFORE DELETE ON decisions
BEGIN SELECT RAISE(ABORT, 'a decision never changes'); END;

CREATE TRIGGER request_is_fixed BEFORE UPDATE ON requests
WHEN NEW.digest <> OLD.digest OR NEW.status = 'pending' AND OLD.status <> 'pending'
BEGIN SELECT RAISE(ABORT, 'a request never changes or opens again'); END;
