-- SQLite alters no table while a view is broken, as this one was on purpose.
DROP VIEW settings;

-- Seven days was the default, which nobody had to choose. A config that asks for it sets it again.
UPDATE store SET retention_days = NULL WHERE retention_days = 7;

-- Format 3 makes each backup afresh, and needs no record of the one before.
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
ALTER TABLE scans ADD COLUMN title_digest INTEGER;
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

ALTER TABLE store ADD COLUMN mask_changes INTEGER NOT NULL DEFAULT 0;
-- These are triggers so that no process can miss something new to mask, or to stop masking.
CREATE TRIGGER finding_added AFTER INSERT ON findings BEGIN UPDATE store SET mask_changes = mask_changes + 1; END;
CREATE TRIGGER false_alarm_added AFTER INSERT ON false_alarms BEGIN UPDATE store SET mask_changes = mask_changes + 1; END;
CREATE TRIGGER fingerprint_added AFTER INSERT ON fingerprints BEGIN UPDATE store SET mask_changes = mask_changes + 1; END;

CREATE INDEX nodes_by_parent ON nodes (id >> 24, parent);

-- What follows changes no session, so it must not put every one in the change feed.
DROP TRIGGER session_changed;

ALTER TABLE sessions ADD COLUMN root INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN first_message_at INTEGER;
ALTER TABLE sessions ADD COLUMN last_message_at INTEGER;

UPDATE sessions SET root = key, (first_message_at, last_message_at) = (
    SELECT min(items.created_at), max(items.created_at) FROM items WHERE items.id BETWEEN key << 24 AND ((key + 1) << 24) - 1
);
WITH RECURSIVE family (key, root) AS (
    SELECT key, key FROM sessions WHERE parent ISNULL
    UNION ALL SELECT run.key, family.root FROM sessions AS run JOIN family ON run.parent = family.key
)
UPDATE sessions SET root = family.root FROM family WHERE family.key = sessions.key AND parent NOTNULL;
CREATE INDEX sessions_by_root ON sessions (root);

CREATE TRIGGER session_changed AFTER UPDATE ON sessions WHEN NEW.changed = OLD.changed BEGIN
    UPDATE store SET changes = changes + 1;
    UPDATE sessions SET changed = (SELECT changes FROM store) WHERE key = NEW.key;
END;

ALTER TABLE facts RENAME COLUMN opens_turn TO is_typed_by_user;
ALTER TABLE nodes RENAME COLUMN runs TO ranges;
ALTER TABLE imported_files RENAME COLUMN fingerprint TO stamp;

ALTER TABLE streams ADD COLUMN about_json TEXT AS (iif(json_valid(CAST(about AS TEXT)), CAST(about AS TEXT), NULL));

-- Format 2 filled this index in steps. Other processes wait for this upgrade, so it is made at once.
DROP INDEX usage_by_session;
ALTER TABLE usage DROP COLUMN is_indexed;
CREATE INDEX usage_by_session ON usage (session, created_at);
DROP TABLE IF EXISTS old_index;
DELETE FROM backfills WHERE job IN ('old index', 'usage', 'usage index');

-- Format 3 checks every followed file, so it needs no list of the likely ones.
DROP TABLE lookouts;
CREATE TABLE watched_paths (path BLOB PRIMARY KEY, stamp INTEGER NOT NULL, is_side_file INTEGER NOT NULL) STRICT, WITHOUT ROWID;
ALTER TABLE store ADD COLUMN watch_version INTEGER NOT NULL DEFAULT 0;
-- Format 2 also set aside a file that it had no permission to read, and did not try that again.
UPDATE imported_files SET stamp = 0 WHERE set_aside = 1;

-- The search index is FTS5's, and is filled from the items.
DROP TABLE search_segments;
DROP TABLE search_blocks;
REPLACE INTO backfills VALUES ('index', 0);

-- Prompts, answers and summaries, with the positions that phrases and `bm25()` need. A title is the prompt with number 0.
-- `parts` has the camelCase names of the other columns, taken apart. Most prose is answers, and the first column takes
-- the least room.
CREATE VIRTUAL TABLE search_prose USING fts5 (
    answer, prompt, parts, content = '', contentless_delete = 1, tokenize = "ascii tokenchars '_'"
);

-- Tools' calls and results, and pasted logs. They are most of the text, so this has only which terms each one holds.
CREATE VIRTUAL TABLE search_output USING fts5 (
    terms, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'"
);

-- `hashsize` has room for one transaction of an import, so that it adds one segment and not several. With `usermerge`,
-- upkeep merges any two segments of a size.
INSERT INTO search_prose (search_prose, rank) VALUES ('hashsize', 8388608), ('automerge', 8), ('usermerge', 2);
INSERT INTO search_output (search_output, rank) VALUES ('hashsize', 8388608), ('automerge', 8), ('usermerge', 2);

CREATE VIRTUAL TABLE search_prose_terms USING fts5vocab (search_prose, row);
CREATE VIRTUAL TABLE search_output_terms USING fts5vocab (search_output, row);

-- The meaning of the prose with the same id, as a signed byte for each dimension. It is NULL until it is computed.
CREATE TABLE embeddings (id INTEGER PRIMARY KEY, vector BLOB) STRICT;
CREATE INDEX embeddings_due ON embeddings (id) WHERE vector ISNULL;

-- The model that made those vectors, if one has been chosen.
CREATE TABLE embedding_model (
    only   INTEGER PRIMARY KEY CHECK (only = 1),
    folder BLOB NOT NULL,
    sha256 BLOB NOT NULL, -- of its weights and its tokenizer
    is_on  INTEGER NOT NULL
) STRICT;

-- The bodies of items that were saved together, compressed together. It takes the lowest number of its items, and
-- never changes.
CREATE TABLE blocks (id INTEGER PRIMARY KEY, last_item INTEGER NOT NULL, frame BLOB NOT NULL) STRICT;

-- One version of what a source held: a file, or a conversation's own rows or record. Growing makes no new version.
CREATE TABLE originals (
    id               INTEGER PRIMARY KEY,
    origin           TEXT NOT NULL,    -- as in `origins`. With `name`, it says which rows are versions of one another
    name             TEXT NOT NULL,
    kept_at          INTEGER NOT NULL, -- when it last gained something, which orders the versions
    kind             TEXT NOT NULL,    -- transcript, side_file, rows, record or journal
    source           TEXT NOT NULL,
    path             BLOB NOT NULL,    -- where it was last read from
    workspace        BLOB NOT NULL,    -- as the source has it, which a move does not change
    importer_version INTEGER NOT NULL, -- a later version reads it again
    progress         TEXT,             -- how the source looked, in the importer's own form; of a journal, its last note
    scanned_with     INTEGER           -- as `scans.rules`, or NULL if it has changed since it was searched for secrets
) STRICT;

CREATE INDEX originals_by_name ON originals (origin, name);
CREATE INDEX originals_that_are_journals ON originals (source, name) WHERE kind = 'journal';

-- An original is a series of segments, and each piece adds bytes to the end of one.
CREATE TABLE original_pieces (
    original INTEGER NOT NULL,
    segment  INTEGER NOT NULL,
    bytes    INTEGER NOT NULL, -- the size of the segment with this piece
    crc      INTEGER NOT NULL, -- the CRC-32 of those bytes
    base     INTEGER,          -- the number of an earlier version, whose segment this one is compressed against
    depth    INTEGER NOT NULL, -- how many versions that leads through
    blocks   TEXT NOT NULL,    -- the numbers of the blocks that it is compressed against, as JSON
    changed  INTEGER NOT NULL, -- 0 if it came from a remote
    record   BLOB,             -- NULL if the segment is the same as its base's
    UNIQUE (original, segment, bytes)
) STRICT;

-- What looks like a secret in an original. `digest`, `kind` and `preview` are as in `findings`.
CREATE TABLE original_findings (
    original INTEGER NOT NULL,
    digest   BLOB NOT NULL,
    kind     TEXT NOT NULL,
    preview  TEXT NOT NULL,
    PRIMARY KEY (original, digest)
) STRICT, WITHOUT ROWID;

ALTER TABLE imported_files ADD COLUMN progress TEXT;
ALTER TABLE streams ADD COLUMN sent_originals INTEGER NOT NULL DEFAULT 0;

-- What items say of commits and pull requests. What an output says counts only if its call has the matching command.
CREATE TABLE git_mentions (
    item    INTEGER NOT NULL,
    kind    TEXT NOT NULL, -- commit_command, commit, pull_request_command, pull_request or pull_request_link
    name    TEXT NOT NULL, -- a hash as Git printed it, a pull request's address, or a command's number within its call
    branch  TEXT,          -- of a commit, or the base of a pull request
    subject TEXT,
    PRIMARY KEY (item, kind, name)
) STRICT, WITHOUT ROWID;

-- Those rows, and the files that shell commands changed, are worked out from the items.
REPLACE INTO backfills VALUES ('facts', 0);

ALTER TABLE origins ADD COLUMN clue TEXT;
CREATE INDEX origins_by_path ON origins (path);
CREATE INDEX origins_by_clue ON origins (clue) WHERE clue NOTNULL;

ALTER TABLE usage ADD COLUMN sum_of INTEGER;
ALTER TABLE usage ADD COLUMN is_partial INTEGER NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN is_copy INTEGER NOT NULL DEFAULT 0;
ALTER TABLE usage ADD COLUMN replaces INTEGER;
ALTER TABLE usage ADD COLUMN importer_version INTEGER NOT NULL DEFAULT 0;
CREATE INDEX usage_by_former_uid ON usage (replaces) WHERE replaces NOTNULL;

-- Format 2 gave every request the source of its session. Where several agents have worked in a session, a request is
-- that of the agent whose item came last before it.
CREATE TABLE agents_at_work (session INTEGER, since INTEGER, agent TEXT, PRIMARY KEY (session, since)) WITHOUT ROWID;
INSERT OR REPLACE INTO agents_at_work
SELECT key, created_at, agent
FROM (SELECT id >> 24 AS key FROM provenances GROUP BY 1 HAVING count(DISTINCT agent) > 1)
CROSS JOIN facts ON facts.id BETWEEN key << 24 AND ((key + 1) << 24) - 1
CROSS JOIN items ON items.id = facts.id
CROSS JOIN provenances ON provenances.id = (key << 24) + provenance;

CREATE TABLE new_accounts AS
SELECT uid, workspace, model, a.changed, coalesce(
    (SELECT agent FROM agents_at_work WHERE session = u.session AND since <= created_at ORDER BY since DESC),
    source, 'unknown'
) AS source
FROM usage AS u JOIN usage_accounts AS a ON key = account LEFT JOIN usage_sources AS s ON s.session = coalesce(u.session, 0);

DROP TABLE usage_accounts;
CREATE TABLE usage_accounts (
    key          INTEGER PRIMARY KEY,
    workspace    BLOB NOT NULL,
    source       TEXT NOT NULL, -- the agent that made them
    model        TEXT NOT NULL,
    service_tier TEXT NOT NULL, -- empty for the usual service
    changed      INTEGER NOT NULL DEFAULT 0,
    UNIQUE (workspace, source, model, service_tier)
) STRICT;
INSERT INTO usage_accounts SELECT NULL, workspace, source, model, '', max(changed) FROM new_accounts GROUP BY 2, 3, 4;
UPDATE usage SET account = key
FROM (SELECT uid AS request, key FROM new_accounts JOIN usage_accounts USING (workspace, source, model)) WHERE uid = request;

CREATE TABLE usage_sessions (session INTEGER PRIMARY KEY, id TEXT) STRICT;
CREATE INDEX usage_sessions_by_id ON usage_sessions (id);
INSERT INTO usage_sessions SELECT session, id FROM usage_sources WHERE session != 0;
DROP TABLE usage_sources;
DROP TABLE new_accounts;
DROP TABLE agents_at_work;

DROP TABLE usage_totals;
CREATE TABLE usage_totals (
    quarter               INTEGER, -- the start of a quarter of an hour
    session               INTEGER,
    account               INTEGER,
    long_prompt           INTEGER, -- a size that each prompt was past, and at which some prices change
    is_sum                INTEGER,
    has_cost              INTEGER,
    has_cache_writes      INTEGER,
    requests              INTEGER NOT NULL,
    unknown_requests      INTEGER NOT NULL,
    input_tokens          INTEGER,
    output_tokens         INTEGER,
    cached_tokens         INTEGER,
    cache_write_tokens    INTEGER,
    cache_write_1h_tokens INTEGER,
    cost_nano_usd         INTEGER,
    PRIMARY KEY (quarter, session, account, long_prompt, is_sum, has_cost, has_cache_writes)
) STRICT, WITHOUT ROWID;

-- The list of prices, if one has been downloaded. It has the form of the built-in list.
CREATE TABLE price_list (only INTEGER PRIMARY KEY CHECK (only = 1), list TEXT NOT NULL) STRICT;

-- The steps in src/store/upgrade/ follow, and the last of them removes this row.
INSERT INTO backfills VALUES ('upgrade', 0);

PRAGMA user_version = 3;
