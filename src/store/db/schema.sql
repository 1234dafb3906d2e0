-- The schema of a new store. An older store reaches the same through migrations/, and a test compares the two.
--
-- Times are Unix milliseconds. Paths are blobs, as they need not be UTF-8.
-- A row that belongs to a session has the id `session key << 24 | number`, so one session is one range of its table.

-- The store itself ------------------------------------------------------------------------------------------------

CREATE TABLE store (
    only           INTEGER PRIMARY KEY CHECK (only = 1),
    id             TEXT,
    retention_days INTEGER CHECK (retention_days > 0), -- NULL means that nothing expires
    is_backup      INTEGER NOT NULL,
    copy_of        TEXT,                               -- in a backup, the id of the store that it was made from
    changes        INTEGER NOT NULL DEFAULT 0,         -- counts every change, and the feed's cursors are values of it
    seen_at        INTEGER,                            -- the last time of the clock that was trusted, to within a day
    doubted_at     INTEGER,                            -- when the clock was first far from that time
    watch_version  INTEGER NOT NULL DEFAULT 0,         -- the version of the importers that `watched_paths` is complete for
    mask_changes   INTEGER NOT NULL DEFAULT 0          -- counts the rows that are added to `findings` and its like
) STRICT;

INSERT INTO store (only, id, is_backup) VALUES (1, lower(hex(randomblob(16))), FALSE);

-- Unfinished work: an upgrade, a rebuild of the index, or a vacuum. `next` is the row id to go on from, or 0 at the start.
CREATE TABLE backfills (job TEXT PRIMARY KEY, next INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- Folders of which nothing is imported, synced or served to a model.
CREATE TABLE exclusions (
    path      BLOB PRIMARY KEY,
    is_purged INTEGER NOT NULL -- backups and remotes are to lose what they have of it too
) STRICT, WITHOUT ROWID;

-- The catalog -----------------------------------------------------------------------------------------------------

CREATE TABLE sessions (
    key              INTEGER PRIMARY KEY AUTOINCREMENT, -- never reused, so a slow reader cannot stray into a newer session
    id               TEXT UNIQUE,                       -- NULL once it is deleted
    -- listed, child (a delegated run), building (hidden until a bulk write ends) or deleted (hidden until its rows are removed)
    stage            TEXT NOT NULL,
    parent           INTEGER,                           -- of a run, the session or run that delegated it
    root             INTEGER NOT NULL DEFAULT 0,        -- the listed session that it counts for, which may be itself
    run_state        TEXT,                              -- of a run: starting, running, done or failed
    source           TEXT,                              -- the agent that it comes from, unless that is raw
    owner            TEXT,                              -- the remote role of another person, if it was pulled from them
    workspace        BLOB NOT NULL,
    worktree         BLOB,
    repository       BLOB,

    created_at       INTEGER NOT NULL,
    last_activity_at INTEGER NOT NULL,                  -- lists sort by it, and expiry counts from it
    misdated         INTEGER NOT NULL DEFAULT FALSE,    -- it was written while the clock was far behind
    kept_at          INTEGER NOT NULL DEFAULT 0,        -- when it was restored, which outweighs an earlier deletion
    -- No item is outside these two times. In a fork they are earlier than `created_at`.
    first_message_at INTEGER,
    last_message_at  INTEGER,

    active_leaf      INTEGER NOT NULL DEFAULT 0,
    leaf_is_own      INTEGER NOT NULL DEFAULT FALSE,    -- the leaf was moved in raw, so it does not follow the source
    title            TEXT,
    renamed          INTEGER NOT NULL DEFAULT FALSE,    -- the title was given in raw
    pinned           INTEGER NOT NULL,
    -- Where two stores disagree on a leaf, a title or a pin, the higher stamp wins. A title's is a time times 1024.
    leaf_stamp       INTEGER NOT NULL DEFAULT 0,
    title_stamp      INTEGER NOT NULL DEFAULT 0,
    pin_stamp        INTEGER NOT NULL DEFAULT 0,

    changed          INTEGER NOT NULL DEFAULT 0,        -- `store.changes` when it last changed
    last_item        INTEGER NOT NULL DEFAULT 0,
    own_item         INTEGER NOT NULL DEFAULT 0,        -- the newest item that did not come from a remote
    turns            INTEGER NOT NULL DEFAULT 0,        -- how many things a person has typed in it, on any branch
    bytes            INTEGER NOT NULL DEFAULT 0,
    has_untraced_redaction INTEGER NOT NULL DEFAULT FALSE, -- something was redacted in it that has no fingerprint
    host_state       TEXT,                              -- JSON that belongs to the program that runs the session
    first_prompt     TEXT,
    last_prompt      TEXT
) STRICT;

CREATE INDEX sessions_by_activity ON sessions (last_activity_at) WHERE stage = 'listed';
CREATE INDEX sessions_by_workspace ON sessions (workspace, last_activity_at) WHERE stage = 'listed';
CREATE INDEX sessions_by_size ON sessions (bytes) WHERE stage = 'listed';
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
CREATE INDEX sessions_by_root ON sessions (root);
CREATE INDEX sessions_by_change ON sessions (changed);
-- These two let an idle sweep see at once that it has nothing to do.
CREATE INDEX sessions_that_expire ON sessions (last_activity_at) WHERE stage = 'listed' AND NOT pinned;
CREATE INDEX sessions_unfinished ON sessions (stage) WHERE stage IN ('building', 'deleted');

-- This is a trigger so that no write can forget the change feed.
CREATE TRIGGER session_changed AFTER UPDATE ON sessions WHEN NEW.changed = OLD.changed BEGIN
    UPDATE store SET changes = changes + 1;
    UPDATE sessions SET changed = (SELECT changes FROM store) WHERE key = NEW.key;
END;

-- Sessions that were deleted or have expired.
CREATE TABLE tombstones (
    id           TEXT PRIMARY KEY,
    has_expired  INTEGER NOT NULL, -- or else someone deleted it
    was_imported INTEGER NOT NULL, -- the next import must not bring it back
    changed      INTEGER NOT NULL,
    as_of        INTEGER           -- the time of its last message, if known; a later message brings it back
) STRICT, WITHOUT ROWID;

CREATE INDEX tombstones_by_change ON tombstones (changed);

-- What a session holds --------------------------------------------------------------------------------------------

-- A turn or a compaction. It takes the number of its first item.
CREATE TABLE nodes (
    id        INTEGER PRIMARY KEY,
    uid       INTEGER NOT NULL,
    parent    INTEGER,
    kind      TEXT NOT NULL,                 -- turn or compaction
    outcome   TEXT,                          -- NULL while it runs, and for good if its process died
    is_split  INTEGER NOT NULL DEFAULT FALSE, -- it goes on with its parent's turn, after a fork in the tree
    last_item INTEGER NOT NULL,
    -- Its items as JSON pairs of first and last, if one arrived late. NULL means all from `id` to `last_item`.
    ranges    TEXT
) STRICT;

CREATE INDEX nodes_by_parent ON nodes (id >> 24, parent);

CREATE TABLE items (
    id         INTEGER PRIMARY KEY,
    -- From 0: user, assistant, assistant_aborted, tool_call, tool_result, tool_error, compaction and notice.
    role       INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    record     BLOB NOT NULL
) STRICT;

-- The bodies of items that were saved together, compressed together. It takes the lowest number of its items, and
-- never changes.
CREATE TABLE blocks (id INTEGER PRIMARY KEY, last_item INTEGER NOT NULL, frame BLOB NOT NULL) STRICT;

-- What is known of the item with the same id, without decompressing its record.
CREATE TABLE facts (
    id               INTEGER PRIMARY KEY,
    uid              INTEGER NOT NULL, -- its identity in any store
    source_id        ANY,              -- its record's id at the source; a UUID is 16 bytes
    moves            INTEGER NOT NULL, -- how often its source has given it another parent
    anchor           INTEGER,          -- its anchor's checksum, if that is no longer its record's
    provenance       INTEGER,          -- a number in `provenances`
    tool             TEXT,             -- of a call
    result           INTEGER,          -- of a call, the number of the item that answers it
    failed           INTEGER,          -- of a call that has a result
    is_typed_by_user INTEGER NOT NULL,
    revised          INTEGER           -- the change that last moved or rewrote it
) STRICT;

CREATE TABLE provenances (id INTEGER PRIMARY KEY, agent TEXT, provider TEXT, model TEXT, branch TEXT) STRICT;

-- With this, a filter finds the sessions that used a tool without reading every fact.
CREATE TABLE tools_used (session INTEGER, tool TEXT, PRIMARY KEY (session, tool)) STRICT, WITHOUT ROWID;
CREATE INDEX tools_used_by_tool ON tools_used (tool COLLATE NOCASE);

CREATE TABLE touched_files (
    call       INTEGER NOT NULL,
    path       TEXT NOT NULL, -- relative to the workspace, if it is within it
    is_changed INTEGER NOT NULL,
    -- What follows the last slash, which is the same in every worktree.
    name       TEXT AS (substr(path, length(rtrim(path, replace(path, '/', ''))) + 1)),
    PRIMARY KEY (call, path)
) STRICT, WITHOUT ROWID;

CREATE INDEX touched_files_by_name ON touched_files (name, is_changed);

-- What items say of commits and pull requests. What an output says counts only if its call has the matching command.
CREATE TABLE git_mentions (
    item    INTEGER NOT NULL,
    kind    TEXT NOT NULL, -- commit_command, commit, pull_request_command, pull_request or pull_request_link
    name    TEXT NOT NULL, -- a hash as Git printed it, a pull request's address, or a command's number within its call
    branch  TEXT,          -- of a commit, or the base of a pull request
    subject TEXT,
    PRIMARY KEY (item, kind, name)
) STRICT, WITHOUT ROWID;

-- What a model is sent in place of everything before the compaction with the same id.
CREATE TABLE contexts (id INTEGER PRIMARY KEY, record BLOB NOT NULL) STRICT;

CREATE TABLE attachments (
    session INTEGER NOT NULL,
    name    TEXT NOT NULL,
    record  BLOB NOT NULL,
    changed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, name)
) STRICT;

CREATE TABLE payloads (
    sha256     BLOB PRIMARY KEY,
    file_bytes INTEGER NOT NULL,
    unused     INTEGER NOT NULL DEFAULT FALSE -- no session uses it any more, so the next sweep removes the file
) STRICT, WITHOUT ROWID;

CREATE INDEX payloads_unused ON payloads (unused) WHERE unused;

CREATE TABLE payload_uses (
    session INTEGER NOT NULL,
    sha256  BLOB NOT NULL,
    PRIMARY KEY (session, sha256)
) STRICT, WITHOUT ROWID;

CREATE INDEX payload_uses_by_payload ON payload_uses (sha256);

-- The search index ------------------------------------------------------------------------------------------------

-- A row's id is its item's. The text is not kept, and comes as terms that are folded and stemmed already.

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

-- The usage ledger, which outlives its sessions -------------------------------------------------------------------

-- One row for each request to a model. A NULL count is unknown.
CREATE TABLE usage (
    uid                   INTEGER PRIMARY KEY, -- a request that several transcripts repeat counts once
    session               INTEGER,
    account               INTEGER NOT NULL,
    created_at            INTEGER NOT NULL,
    input_tokens          INTEGER,
    output_tokens         INTEGER,
    cached_tokens         INTEGER,
    cache_write_tokens    INTEGER,
    cache_write_1h_tokens INTEGER,
    cost_nano_usd         INTEGER,             -- as the agent reported it
    changed               INTEGER,
    via                   INTEGER,             -- the remote that it came from
    sum_of                INTEGER,             -- if the counts are a total, of how many requests
    is_partial            INTEGER NOT NULL DEFAULT 0,
    is_copy               INTEGER NOT NULL DEFAULT 0, -- its session only repeats it, and the one that made it is to take it
    replaces              INTEGER,             -- the uid under which an earlier importer entered it
    importer_version      INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE INDEX usage_by_session ON usage (session, created_at);
CREATE INDEX usage_by_former_uid ON usage (replaces) WHERE replaces NOTNULL;

-- What many requests have in common.
CREATE TABLE usage_accounts (
    key          INTEGER PRIMARY KEY,
    workspace    BLOB NOT NULL,
    source       TEXT NOT NULL, -- the agent that made them
    model        TEXT NOT NULL,
    service_tier TEXT NOT NULL, -- empty for the usual service
    changed      INTEGER NOT NULL DEFAULT 0,
    UNIQUE (workspace, source, model, service_tier)
) STRICT;

-- The id behind each `usage.session`. A key below 0 never had a session in this store.
CREATE TABLE usage_sessions (session INTEGER PRIMARY KEY, id TEXT) STRICT;
CREATE INDEX usage_sessions_by_id ON usage_sessions (id);

-- Sums of `usage`, which reports read in its place.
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

-- Other agents' files ---------------------------------------------------------------------------------------------

-- The folders that are followed, so that new files in them are imported too.
CREATE TABLE places (
    path   BLOB PRIMARY KEY,
    source TEXT -- the agent whose usual place it is
) STRICT, WITHOUT ROWID;

-- Each file as it was when it was last read.
CREATE TABLE imported_files (
    path             BLOB PRIMARY KEY,
    stamp            INTEGER NOT NULL, -- of the file and of what it depends on, or 0 to have it read again
    bytes            INTEGER NOT NULL DEFAULT 0,
    read_at          INTEGER,
    source           TEXT,    -- NULL if it was no transcript
    importer_version INTEGER NOT NULL DEFAULT 0,
    sessions         INTEGER NOT NULL,
    mark             INTEGER, -- its last record, for which another file may have a title
    set_aside        INTEGER, -- why it was not read: 1 unimportable, 2 too long, 3 not requested
    progress         TEXT     -- how far it was read, if no one session can say that
) STRICT, WITHOUT ROWID;

-- Every followed file and folder. While all their stamps hold, there is no new history.
CREATE TABLE watched_paths (
    path         BLOB PRIMARY KEY,
    stamp        INTEGER NOT NULL,
    is_side_file INTEGER NOT NULL -- other files depend on it, as they do on a list of titles
) STRICT, WITHOUT ROWID;

-- Other agents' sessions that feed one here: the one that it was imported from, and those that it was handed to.
CREATE TABLE origins (
    id        TEXT PRIMARY KEY, -- the id that it would have as a session of its own
    session   INTEGER NOT NULL,
    source    TEXT NOT NULL,
    name      TEXT NOT NULL,    -- what that agent calls it
    workspace BLOB NOT NULL,
    path      BLOB NOT NULL,
    leaf      INTEGER NOT NULL, -- the item that the source would go on from
    progress  TEXT,             -- how far its importer has read, in a form of that importer's own
    handoff   TEXT,             -- its handoff mark, in case the agent drops that when it rewrites its file
    clue      TEXT              -- the SHA-256 of its folder or of its repository's URL, until that has been found
) STRICT;

CREATE INDEX origins_by_session ON origins (session);
CREATE INDEX origins_by_path ON origins (path);
CREATE INDEX origins_by_clue ON origins (clue) WHERE clue NOTNULL;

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

-- Secrets ---------------------------------------------------------------------------------------------------------

-- How far each session has been searched for secrets.
CREATE TABLE scans (
    session      INTEGER PRIMARY KEY,
    rules        INTEGER NOT NULL, -- a hash of what was looked for
    changed      INTEGER NOT NULL,
    item         INTEGER NOT NULL,
    title_digest INTEGER           -- a hash of its title at that time
) STRICT;

CREATE TABLE findings (
    item    INTEGER NOT NULL, -- its row, or number 0 of its session for the title and attachments
    digest  BLOB NOT NULL,    -- the SHA-256 of the secret
    start   BLOB NOT NULL,    -- its first 8 bytes, which with its length say where to look for it in other text
    bytes   INTEGER NOT NULL,
    anchor  INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    preview TEXT NOT NULL,
    PRIMARY KEY (item, digest, start)
) STRICT, WITHOUT ROWID;

CREATE TABLE false_alarms (digest BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

-- One row for each spelling of a redacted secret, which is enough to recognise it when it comes again.
CREATE TABLE fingerprints (
    digest     BLOB PRIMARY KEY, -- the SHA-256 of the salt and the spelling
    salt       INTEGER NOT NULL,
    bytes      INTEGER NOT NULL,
    tag        INTEGER NOT NULL, -- a 12-bit hash of its first 8 bytes, which says where to look
    is_applied INTEGER NOT NULL  -- FALSE for one from another store, until this store has been searched for it
) STRICT, WITHOUT ROWID;

-- These are triggers so that no process can miss something new to mask, or to stop masking.
CREATE TRIGGER finding_added AFTER INSERT ON findings BEGIN UPDATE store SET mask_changes = mask_changes + 1; END;
CREATE TRIGGER false_alarm_added AFTER INSERT ON false_alarms BEGIN UPDATE store SET mask_changes = mask_changes + 1; END;
CREATE TRIGGER fingerprint_added AFTER INSERT ON fingerprints BEGIN UPDATE store SET mask_changes = mask_changes + 1; END;

-- Sync ------------------------------------------------------------------------------------------------------------

CREATE TABLE remotes (
    key       INTEGER PRIMARY KEY AUTOINCREMENT, -- a remote that has lost data gets a new one, so all is sent again
    address   TEXT NOT NULL UNIQUE,              -- never with a password
    is_agreed INTEGER NOT NULL,                  -- the user has let history go there
    change    INTEGER NOT NULL                   -- the user's latest commit there, as last seen
) STRICT;

-- The user's answer to whether a repository, or a folder outside Git, may go to a remote.
CREATE TABLE consents (
    address  TEXT, -- of the remote
    path     BLOB, -- the repository's Git directory, or else the folder
    is_given INTEGER NOT NULL,
    PRIMARY KEY (address, path)
) STRICT, WITHOUT ROWID;

-- A copy of each remote's catalog, with how much of each entry this store has in common with it.
CREATE TABLE streams (
    remote      INTEGER,
    owner       TEXT,                           -- empty for the user's own
    id          TEXT,
    change      INTEGER NOT NULL,               -- the remote's last commit to it
    about       BLOB NOT NULL,                  -- its description, as the remote sent it
    about_json  TEXT AS (iif(json_valid(CAST(about AS TEXT)), CAST(about AS TEXT), NULL)),
    born_in     INTEGER NOT NULL,               -- its first commit since it was last deleted
    pulled      INTEGER NOT NULL DEFAULT 0,     -- the last of its commits that has been merged here
    sent_change INTEGER NOT NULL DEFAULT -1,    -- the remote has every change here up to this one
    sent_item   INTEGER NOT NULL DEFAULT 0,     -- the remote has every item here up to this one
    is_open     INTEGER NOT NULL DEFAULT FALSE, -- that item's turn had not ended, so it must be sent again
    arrival     TEXT,                           -- if a pull made the session: placed, or homeless if its repository is not here
    sent_originals INTEGER NOT NULL DEFAULT 0,  -- the remote has the pieces of originals up to this change
    PRIMARY KEY (remote, owner, id)
) STRICT, WITHOUT ROWID;

-- The first commit of each Git repository, which takes long to find.
CREATE TABLE repositories (path BLOB PRIMARY KEY, inode INTEGER NOT NULL, root TEXT NOT NULL) STRICT, WITHOUT ROWID;
