-- SQLite alters no table while a view is broken, as this one was on purpose.
DROP VIEW settings;

-- Seven days was the default, which nobody had to choose. A config that asks for it sets it again.
UPDATE store SET retention_days = NULL WHERE retention_days = 7;

-- A backup is now made afresh each time, and needs no record of the one before.
ALTER TABLE store DROP COLUMN copied_changes;
ALTER TABLE store DROP COLUMN owes_vacuum;

-- A run lasts as long as its session, so a pin that someone gave to a run becomes the session's.
WITH RECURSIVE above (key, stamp) AS (
    SELECT parent, pin_stamp FROM sessions WHERE stage = 'child' AND pinned AND pin_stamp > 0
    UNION SELECT parent, stamp FROM above JOIN sessions USING (key) WHERE parent NOTNULL
)
UPDATE sessions SET pinned = TRUE, pin_stamp = stamp FROM above WHERE above.key = sessions.key AND stamp > pin_stamp;

-- Folders of which nothing is imported, synced or served to a model.
CREATE TABLE exclusions (
    path      BLOB PRIMARY KEY,
    is_purged INTEGER NOT NULL -- so backups and remotes are to lose what they have of it too
) STRICT, WITHOUT ROWID;

-- The user's answer to whether a repository, or a folder outside Git, may go to a remote.
CREATE TABLE consents (
    address  TEXT, -- of the remote, whose key changes if it is wiped
    path     BLOB, -- the repository's Git directory, or else the folder
    is_given INTEGER NOT NULL,
    PRIMARY KEY (address, path)
) STRICT, WITHOUT ROWID;

-- What has been sent to a remote already need not be asked about.
INSERT OR IGNORE INTO consents
SELECT address, coalesce(repository, workspace), TRUE
FROM remotes JOIN streams ON remote = remotes.key JOIN sessions USING (id)
WHERE is_agreed AND streams.owner = '' AND sent_item > 0 AND own_item > 0;

-- Findings only spare a search, so they are dropped, and made again with what a mask needs.
DELETE FROM scans;
DROP TABLE findings;
CREATE TABLE findings (
    item    INTEGER NOT NULL, -- its row, or number 0 of its session for the title and attachments
    digest  BLOB NOT NULL,    -- the SHA-256 of the secret
    start   BLOB NOT NULL,    -- its first 8 bytes and its length, which say where to look for it in other text
    bytes   INTEGER NOT NULL,
    anchor  INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    preview TEXT NOT NULL,
    PRIMARY KEY (item, digest, start)
) STRICT, WITHOUT ROWID;

PRAGMA user_version = 3;
