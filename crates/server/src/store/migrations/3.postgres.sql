UPDATE requests SET repository = heading::json ->> 'repository';

-- A token's id names no request, so it wakes only those who wait on a list.
CREATE TRIGGER token_changed AFTER INSERT OR UPDATE OF id, push, push_problem ON tokens
FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER people_changed AFTER INSERT OR DELETE ON people FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER claims_changed AFTER INSERT OR DELETE ON claimed_members FOR EACH ROW EXECUTE FUNCTION announce();

CREATE OR REPLACE FUNCTION require_pending() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT status <> 'pending' AND parked_until IS NULL FROM requests WHERE id = NEW.request_id FOR NO KEY UPDATE) THEN
        RAISE EXCEPTION 'only a pending request can be decided, or a parked one';
    END IF;
    RETURN NEW;
END $$;
