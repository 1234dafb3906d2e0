-- Only catalog rows are rewritten here. What needs every item is left to `backfills`.

ALTER TABLE settings RENAME TO store;
ALTER TABLE store ADD COLUMN id TEXT;
-- Counts changes to sessions. The change feed's cursors are values of it.
ALTER TABLE store ADD COLUMN changes INTEGER NOT NULL DEFAULT 0;
-- The last time that was believed, to within a day, and when the clock was first far from it.
ALTER TABLE store ADD COLUMN seen_at INTEGER;
ALTER TABLE store ADD COLUMN doubted_at INTEGER;
-- Of a backup: the store that it is a copy of, and that store's count of changes at the time.
ALTER TABLE store ADD COLUMN copy_of TEXT;
ALTER TABLE store ADD COLUMN copied_changes INTEGER;
-- An update has redacted it, and its free pages are yet to be erased.
ALTER TABLE store ADD COLUMN owes_vacuum INTEGER NOT NULL DEFAULT FALSE;

-- Where two stores disagree on a leaf, a title or a pin, the higher stamp wins.
ALTER TABLE sessions RENAME COLUMN leaf TO active_leaf;
ALTER TABLE sessions ADD COLUMN leaf_stamp INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN title_stamp INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN pin_stamp INTEGER NOT NULL DEFAULT 0;
-- The role of the person whose session it is, if it was pulled from someone else.
ALTER TABLE sessions ADD COLUMN owner TEXT;
-- The newest item that did not come from a remote.
ALTER TABLE sessions ADD COLUMN own_item INTEGER NOT NULL DEFAULT 0;
-- It was brought back from a deletion then, which counts against that deletion as a message would.
ALTER TABLE sessions ADD COLUMN kept_at INTEGER NOT NULL DEFAULT 0;
-- The leaf was moved in raw, so it does not follow the session's source.
ALTER TABLE sessions ADD COLUMN leaf_is_own INTEGER NOT NULL DEFAULT FALSE;
-- Written while the clock was far behind, and waiting for a true time.
ALTER TABLE sessions ADD COLUMN misdated INTEGER NOT NULL DEFAULT FALSE;
ALTER TABLE sessions ADD COLUMN changed INTEGER NOT NULL DEFAULT 0;
-- How many things a person has typed in it, on any branch.
ALTER TABLE sessions ADD COLUMN turns INTEGER NOT NULL DEFAULT 0;
-- Release 0.1 kept no fingerprint of what it redacted.
ALTER TABLE sessions RENAME COLUMN redacted TO has_untraced_redaction;

UPDATE sessions SET
    changed = key,
    own_item = last_item,
    leaf_is_own = active_leaf IS NOT source_leaf,
    leaf_stamp = last_activity_at + EXISTS (
        SELECT 1 FROM nodes WHERE nodes.id BETWEEN (key << 24) + active_leaf + 1 AND (key + 1 << 24) - 1
    );
-- Release 0.1 titled a Claude Code session by its first command for want of a prompt. Any title outranks that.
UPDATE sessions SET title_stamp = iif(
    source = 'claude-code' AND NOT renamed AND (title LIKE '/%' OR title LIKE '$ %'), -2, last_activity_at * 1024
) WHERE title NOTNULL;
-- A checkout or a new name has no date, but in a live store it is no older than in any backup of it.
UPDATE sessions SET leaf_stamp = leaf_stamp + 2, title_stamp = title_stamp + (title NOTNULL)
WHERE NOT (SELECT is_backup FROM store);
UPDATE store SET id = lower(hex(randomblob(16))), changes = (SELECT coalesce(max(key), 0) FROM sessions);
ALTER TABLE sessions DROP COLUMN source_leaf;
ALTER TABLE sessions DROP COLUMN source_title;

CREATE INDEX sessions_by_change ON sessions (changed);

-- A trigger, so that no write can forget the feed.
CREATE TRIGGER session_changed AFTER UPDATE ON sessions WHEN NEW.changed = OLD.changed BEGIN
    UPDATE store SET changes = changes + 1;
    UPDATE sessions SET changed = (SELECT changes FROM store) WHERE key = NEW.key;
END;

CREATE TABLE tombstones (
    id           TEXT PRIMARY KEY,
    has_expired  INTEGER NOT NULL, -- or else someone deleted it
    was_imported INTEGER NOT NULL, -- and so must not come back unasked
    changed      INTEGER NOT NULL,
    as_of        INTEGER           -- its last message; a later one elsewhere brings it back. NULL: unknown
) STRICT, WITHOUT ROWID;

CREATE INDEX tombstones_by_change ON tombstones (changed);
INSERT INTO tombstones SELECT id, FALSE, TRUE, 0, NULL FROM deleted_imports;
DROP TABLE deleted_imports;

-- An item keeps its number for life, so one that arrives late leaves its node's numbers out of
-- order. This lists them as JSON pairs of first and last. NULL: all from `id` to `last_item`.
ALTER TABLE nodes ADD COLUMN runs TEXT;
-- It is the rest of its parent's turn, and is a node only because the tree forks or ends there.
ALTER TABLE nodes ADD COLUMN is_split INTEGER NOT NULL DEFAULT FALSE;

-- What is known of the item with the same id, without expanding its record.
CREATE TABLE facts (
    id         INTEGER PRIMARY KEY,
    uid        INTEGER NOT NULL, -- names it in any store
    source_id  ANY,              -- its record's id at the source; a UUID is 16 bytes
    moves      INTEGER NOT NULL, -- how often its source has put it after another item
    anchor     INTEGER,          -- its anchor's checksum, if no longer that of its record
    provenance INTEGER,          -- a number in `provenances`
    tool       TEXT,             -- of a call
    result     INTEGER,          -- of a call: the number of the item that answers it
    failed     INTEGER,          -- of a call that has a result
    opens_turn INTEGER NOT NULL, -- a person typed it
    revised    INTEGER           -- the change that last moved or rewrote it
) STRICT;

ALTER TABLE attachments ADD COLUMN changed INTEGER NOT NULL DEFAULT 0;

-- So that the sessions which used a tool are found without reading every fact.
CREATE TABLE tools_used (session INTEGER, tool TEXT, PRIMARY KEY (session, tool)) STRICT, WITHOUT ROWID;
CREATE INDEX tools_used_by_tool ON tools_used (tool COLLATE NOCASE);

CREATE TABLE provenances (
    id       INTEGER PRIMARY KEY,
    agent    TEXT,
    provider TEXT,
    model    TEXT,
    branch   TEXT
) STRICT;

CREATE TABLE touched_files (
    call       INTEGER NOT NULL,
    path       TEXT NOT NULL, -- relative to the workspace, if it is within it
    is_changed INTEGER NOT NULL,
    -- What follows the last slash, which is the same in every worktree.
    name       TEXT AS (substr(path, length(rtrim(path, replace(path, '/', ''))) + 1)),
    PRIMARY KEY (call, path)
) STRICT, WITHOUT ROWID;

CREATE INDEX touched_files_by_name ON touched_files (name, is_changed);

-- This is what ADD COLUMN does, but that would also check every row once for each column, under the write lock.
-- `is_indexed` is TRUE once the upgrade has reached the row. `via` is the remote that it came from.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema SET sql = replace(sql, 'cached_tokens INTEGER', 'cached_tokens INTEGER,
    cache_write_tokens    INTEGER,
    cache_write_1h_tokens INTEGER,
    cost_nano_usd         INTEGER,
    is_indexed            INTEGER,
    changed               INTEGER,
    via                   INTEGER') WHERE name = 'usage';
PRAGMA writable_schema = RESET;

CREATE INDEX usage_by_session ON usage (session, created_at) WHERE is_indexed;

ALTER TABLE usage_accounts ADD COLUMN changed INTEGER NOT NULL DEFAULT 0;

-- The program and the id behind each `usage.session`, which outlive the session. Those of 0 and below never had one here.
CREATE TABLE usage_sources (session INTEGER PRIMARY KEY, source TEXT NOT NULL, id TEXT) STRICT;
CREATE INDEX usage_sources_by_id ON usage_sources (id);
INSERT INTO usage_sources SELECT 0, 'raw', NULL UNION ALL SELECT key, coalesce(source, 'raw'), id FROM sessions;

-- Sums of `usage`, which can be made from it again.
CREATE TABLE usage_totals (
    quarter               INTEGER, -- the start of a quarter of an hour
    session               INTEGER,
    account               INTEGER,
    long_prompt           INTEGER, -- a size that each prompt was past, and at which some prices change
    has_cost              INTEGER,
    requests              INTEGER NOT NULL,
    unknown_requests      INTEGER NOT NULL,
    input_tokens          INTEGER,
    output_tokens         INTEGER,
    cached_tokens         INTEGER,
    cache_write_tokens    INTEGER,
    cache_write_1h_tokens INTEGER,
    cost_nano_usd         INTEGER,
    PRIMARY KEY (quarter, session, account, long_prompt, has_cost)
) STRICT, WITHOUT ROWID;

ALTER TABLE imported_files ADD COLUMN importer_version INTEGER NOT NULL DEFAULT 0;
ALTER TABLE imported_files ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE imported_files ADD COLUMN read_at INTEGER;
-- Why catching up passes it over until it changes: 1 if it cannot be taken, 2 if it takes too long.
ALTER TABLE imported_files ADD COLUMN set_aside INTEGER;

-- Where history was imported whole, so that new files there are wanted too.
CREATE TABLE places (
    path   BLOB PRIMARY KEY,
    source TEXT -- the program whose usual place it is
) STRICT, WITHOUT ROWID;

INSERT INTO places SELECT path, NULL FROM imported_files WHERE fingerprint = 0 AND source ISNULL;
DELETE FROM imported_files WHERE fingerprint = 0 AND source ISNULL;

-- The few files and folders that are likeliest to change next, as they last looked.
CREATE TABLE lookouts (
    path        BLOB PRIMARY KEY,
    kind        INTEGER NOT NULL, -- 0 a place, 1 a folder just in one, 2 a deeper folder, 3 a file
    stamp       INTEGER NOT NULL,
    modified_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Other agents' sessions that feed one here: that which it was imported from, and those that it was handed to.
CREATE TABLE origins (
    id        TEXT PRIMARY KEY, -- the id that it would have as a session of its own
    session   INTEGER NOT NULL,
    source    TEXT NOT NULL,
    name      TEXT NOT NULL,    -- what that program calls it
    workspace BLOB NOT NULL,
    path      BLOB NOT NULL,
    leaf      INTEGER NOT NULL, -- the item that the source would go on from
    progress  TEXT,             -- how far its importer has come, which only that importer can read
    handoff   TEXT              -- its mark, in case the program drops that when it rewrites its file
) STRICT;

CREATE INDEX origins_by_session ON origins (session);

-- One row for each spelling of a redacted secret: enough to know it when it comes again.
CREATE TABLE fingerprints (
    digest     BLOB PRIMARY KEY, -- the SHA-256 of the salt and the spelling
    salt       INTEGER NOT NULL,
    bytes      INTEGER NOT NULL,
    tag        INTEGER NOT NULL, -- a 12-bit hash of its first 8 bytes, which says where to look
    is_applied INTEGER NOT NULL  -- FALSE for one from another store, until this one has been searched
) STRICT, WITHOUT ROWID;

-- How far each session has been searched for secrets.
CREATE TABLE scans (
    session INTEGER PRIMARY KEY,
    rules   INTEGER NOT NULL, -- stands for what was looked for
    changed INTEGER NOT NULL,
    item    INTEGER NOT NULL
) STRICT;

CREATE TABLE findings (
    item    INTEGER NOT NULL, -- its row, or number 0 of its session for the title and attachments
    digest  BLOB NOT NULL,    -- the SHA-256 of the secret
    anchor  INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    preview TEXT NOT NULL,
    PRIMARY KEY (item, digest)
) STRICT, WITHOUT ROWID;

CREATE TABLE false_alarms (digest BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

CREATE TABLE remotes (
    -- A remote that has lost something gets a new one, so that nothing counts as being there.
    key       INTEGER PRIMARY KEY AUTOINCREMENT,
    address   TEXT NOT NULL UNIQUE, -- never with a password
    is_agreed INTEGER NOT NULL,     -- the user has let history go there
    change    INTEGER NOT NULL      -- the user's latest commit there, as last seen
) STRICT;

-- What each remote holds, and how much of it this store has in common with it.
CREATE TABLE streams (
    remote      INTEGER,
    owner       TEXT,             -- empty for the user's own
    id          TEXT,
    change      INTEGER NOT NULL, -- the remote's last commit to it
    about       BLOB NOT NULL,
    born_in     INTEGER NOT NULL, -- its first commit since it was last deleted, without which the rest is void
    pulled      INTEGER NOT NULL DEFAULT 0,  -- the last of those commits that has been merged
    sent_change INTEGER NOT NULL DEFAULT -1, -- the remote has every change here up to this one,
    sent_item   INTEGER NOT NULL DEFAULT 0,  -- and every item up to this one
    is_open     INTEGER NOT NULL DEFAULT FALSE, -- that item's turn had not ended, so it must go again
    arrival     TEXT,             -- if a pull made the session: placed, or homeless while its repository is not here
    PRIMARY KEY (remote, owner, id)
) STRICT, WITHOUT ROWID;

-- The first commit of each Git repository, which takes long to find.
CREATE TABLE repositories (path BLOB PRIMARY KEY, inode INTEGER NOT NULL, root TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- Nearly all of the old index is in this table, which is emptied in steps. FTS5 needs its first rows to drop the rest.
ALTER TABLE search_data RENAME TO old_index;
CREATE TABLE search_data AS SELECT * FROM old_index WHERE id <= 10;
DROP TABLE search;

-- The search index, in parts that each cover some items. Every blob here is a checksummed zstd frame.
CREATE TABLE search_segments (
    id            INTEGER PRIMARY KEY,
    bytes         INTEGER NOT NULL,
    removed_share REAL NOT NULL,    -- of its text, whose words are here until it is rewritten
    first_item    INTEGER NOT NULL,
    last_item     INTEGER NOT NULL,
    fences        BLOB NOT NULL,    -- the last term of each of its blocks
    directory     BLOB NOT NULL     -- the item, role and length of each of its documents
) STRICT;

CREATE TABLE search_blocks (
    id       INTEGER PRIMARY KEY, -- `segment << 16 | number`
    terms    BLOB NOT NULL,
    postings BLOB NOT NULL
) STRICT;

-- Work over every item, done in short steps. `next` is the row id to go on from.
CREATE TABLE backfills (job TEXT PRIMARY KEY, next INTEGER NOT NULL) STRICT, WITHOUT ROWID;

INSERT INTO backfills VALUES ('old index', 0);
INSERT INTO backfills SELECT column1, 0 FROM (VALUES ('facts'), ('index')) WHERE EXISTS (SELECT 1 FROM items);
INSERT INTO backfills SELECT column1, 1 << 63 FROM (VALUES ('usage'), ('usage index')) WHERE EXISTS (SELECT 1 FROM usage);

-- Release 0.1 checks the format only as it starts, but reads `settings` for nearly everything.
-- This has its error say what happened. A migration that alters a table must drop it first.
CREATE VIEW settings AS SELECT * FROM "a newer raw has upgraded this store; restart this program";

PRAGMA user_version = 2;
