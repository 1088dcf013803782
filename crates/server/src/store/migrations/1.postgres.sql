CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '%', TG_ARGV[0];
END $$;

CREATE FUNCTION require_pending() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT status FROM requests WHERE id = NEW.request_id FOR NO KEY UPDATE) <> 'pending' THEN
        RAISE EXCEPTION 'only a pending request can be decided';
    END IF;
    RETURN NEW;
END $$;

CREATE TRIGGER decision_needs_pending BEFORE INSERT ON decisions
FOR EACH ROW EXECUTE FUNCTION require_pending();

CREATE TRIGGER decision_is_final BEFORE UPDATE OR DELETE OR TRUNCATE ON decisions
EXECUTE FUNCTION refuse('a decision never changes');

CREATE TRIGGER request_is_fixed BEFORE UPDATE ON requests FOR EACH ROW
WHEN (NEW.digest <> OLD.digest OR NEW.status = 'pending' AND OLD.status <> 'pending')
EXECUTE FUNCTION refuse('a request never changes or opens again');

-- Wakes every server process when the change commits: for one request by its id, or with no id for all.
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('askgate', coalesce(to_jsonb(NEW) ->> 'id', ''));
    RETURN NULL;
END $$;

CREATE TRIGGER request_changed AFTER INSERT OR UPDATE ON requests FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER token_revoked AFTER DELETE ON tokens FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER members_changed AFTER INSERT OR DELETE ON members FOR EACH ROW EXECUTE FUNCTION announce();
