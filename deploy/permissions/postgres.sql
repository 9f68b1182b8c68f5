-- The least Postgres grants for Reaper. Run this once, as an administrator, in the
-- application's database (here "app"). Then give the role a password: \password reaper
-- The administrator needs CREATEROLE, and to own the database.
-- The test suite runs Reaper under this very file, on a real server.

CREATE ROLE reaper LOGIN;

-- An administrator who is no superuser, as on a managed service, must be a member of the
-- role to give it a schema, and later to run postgres-application.sql.
GRANT reaper TO CURRENT_USER;

GRANT CONNECT ON DATABASE app TO reaper;

-- Reaper creates and migrates its tables in here, and needs no right to create anything elsewhere.
CREATE SCHEMA reaper AUTHORIZATION reaper;

-- For each `references` query, add the columns that it reads:
--   GRANT USAGE ON SCHEMA public TO reaper;
--   GRANT SELECT (key) ON public.files TO reaper;
-- Each of a bucket's `tables` needs SELECT on the whole table.
