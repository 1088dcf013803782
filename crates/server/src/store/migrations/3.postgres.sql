UPDATE requests SET repository = heading::json ->> 'repository';

-- A token's id names no request, so it wakes only those who wait on a list.
CREATE TRIGGER token_changed AFTER INSERT OR UPDATE OF id, push, push_problem ON tokens
FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER people_changed AFTER INSERT OR DELETE ON people FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER claims_changed AFTER INSERT OR DELETE ON claimed_members FOR EACH ROW EXECUTE FUNCTION announce();
