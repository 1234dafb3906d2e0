-- A remote. Every row has an owner, who alone can change it. It holds no function and no trigger.

DO $$ BEGIN
    -- `IF NOT EXISTS` would ask for the right to create one even so.
    IF to_regnamespace('raw_sessions') IS NULL THEN CREATE SCHEMA raw_sessions; END IF;
END $$;

-- A commit locks its owner's row, so one person's commits are numbered in the order in which they become visible.
-- The numbers are times in microseconds, so that none is used again after a restore.
CREATE TABLE raw_sessions.people (
    owner  text COLLATE "C" PRIMARY KEY DEFAULT current_user,
    change bigint NOT NULL
);

-- A store that does not find the last commit that it saw knows that the remote has lost something.
CREATE TABLE raw_sessions.commits (
    owner  text COLLATE "C" DEFAULT current_user,
    change bigint,
    PRIMARY KEY (owner, change)
);

-- A session, or what one store has spent in one folder. It stays when the session is deleted, and says so.
CREATE TABLE raw_sessions.streams (
    owner  text COLLATE "C" DEFAULT current_user,
    id     text COLLATE "C",
    change bigint NOT NULL,
    about  bytea NOT NULL, -- JSON
    PRIMARY KEY (owner, id)
);

CREATE INDEX ON raw_sessions.streams (owner, change);

CREATE TABLE raw_sessions.packets (
    owner    text COLLATE "C" DEFAULT current_user,
    stream   text COLLATE "C",
    change   bigint,
    part     integer,
    payloads bytea NOT NULL, -- the SHA-256 of each that it names, end to end
    body     bytea NOT NULL,
    PRIMARY KEY (owner, stream, change, part)
);

-- A payload's file, in parts.
CREATE TABLE raw_sessions.payloads (
    owner  text COLLATE "C" DEFAULT current_user,
    sha256 bytea,
    part   integer,
    body   bytea NOT NULL,
    PRIMARY KEY (owner, sha256, part)
);

-- The fingerprint of a redacted secret, or the digest of a false alarm. Only its owner can read it.
CREATE TABLE raw_sessions.verdicts (
    owner text COLLATE "C" DEFAULT current_user,
    body  bytea, -- JSON
    PRIMARY KEY (owner, body)
);

-- They are compressed already.
ALTER TABLE raw_sessions.packets ALTER body SET STORAGE EXTERNAL;
ALTER TABLE raw_sessions.payloads ALTER body SET STORAGE EXTERNAL;

CREATE OR REPLACE VIEW raw_sessions.format AS SELECT 1 AS version;

DO $$ DECLARE name text; BEGIN
    FOREACH name IN ARRAY ARRAY['people', 'commits', 'streams', 'packets', 'payloads', 'verdicts'] LOOP
        EXECUTE format('ALTER TABLE raw_sessions.%I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', name);
        EXECUTE format('CREATE POLICY own ON raw_sessions.%I USING (owner = current_user::text)', name);
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON raw_sessions.%I TO PUBLIC', name);
        IF name != 'verdicts' THEN
            EXECUTE format('CREATE POLICY team ON raw_sessions.%I FOR SELECT USING (TRUE)', name);
        END IF;
    END LOOP;
END $$;

GRANT USAGE ON SCHEMA raw_sessions TO PUBLIC;
GRANT SELECT ON raw_sessions.format TO PUBLIC;
