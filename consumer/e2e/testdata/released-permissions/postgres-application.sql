-- The least Postgres grants for an application's role, here "app". Run this after
-- `reaper migrate` or Reaper's first start, which create what it names.
-- The test suite runs an application under this very file, on a real server.

GRANT USAGE ON SCHEMA reaper TO app;
GRANT EXECUTE ON FUNCTION reaper.enqueue, reaper.pin TO app;
GRANT SELECT ON reaper.file_status, reaper.live_shares, reaper.usage TO app;
