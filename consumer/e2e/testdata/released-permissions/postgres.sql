-- The least Postgres grants for Reaper. Run this once, as an administrator, in the
-- application's database (here "app"). Then give the role a password: \password reaper
-- The test suite runs Reaper under this very file, on a real server.

CREATE ROLE reaper LOGIN;

-- The orphan sweep keeps what it has seen in a temporary table.
GRANT CONNECT, TEMPORARY ON DATABASE app TO reaper;

-- Reaper creates and migrates its tables in here, and needs no right to create anything elsewhere.
CREATE SCHEMA reaper AUTHORIZATION reaper;

-- For each `references` query, add the columns that it reads:
--   GRANT USAGE ON SCHEMA public TO reaper;
--   GRANT SELECT (key) ON public.files TO reaper;
