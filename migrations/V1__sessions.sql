-- Times are Unix milliseconds. Paths are blobs, as they need not be UTF-8.
-- Rows that belong to a session have the id `session key << 24 | number`,
-- so a session is one range of its table and needs no index.

CREATE TABLE settings (
    only           INTEGER PRIMARY KEY CHECK (only = 1),
    retention_days INTEGER CHECK (retention_days > 0), -- NULL: never
    is_backup      INTEGER NOT NULL
) STRICT;

INSERT INTO settings VALUES (1, 7, FALSE);

CREATE TABLE sessions (
    -- Never reused, so that a slow reader cannot stray into a newer session.
    key              INTEGER PRIMARY KEY AUTOINCREMENT,
    id               TEXT UNIQUE, -- NULL once deleted
    -- listed, child, building (a bulk write is under way) or deleted (awaiting purge)
    stage            TEXT NOT NULL,
    parent           INTEGER,
    run_state        TEXT, -- of a child: starting, running, done or failed
    pinned           INTEGER NOT NULL,
    created_at       INTEGER NOT NULL,
    last_activity_at INTEGER NOT NULL,
    leaf             INTEGER NOT NULL DEFAULT 0,
    last_item        INTEGER NOT NULL DEFAULT 0,
    bytes            INTEGER NOT NULL DEFAULT 0,
    workspace        BLOB NOT NULL,
    worktree         BLOB,
    repository       BLOB,
    source           TEXT,    -- the program that it was imported from
    source_leaf      INTEGER, -- the leaf as last imported; if `leaf` differs, it was moved here
    source_title     INTEGER, -- a hash of the title as last imported
    renamed          INTEGER NOT NULL DEFAULT FALSE,
    redacted         INTEGER NOT NULL DEFAULT FALSE,
    title            TEXT,
    host_state       TEXT,    -- JSON that belongs to the program running the session
    first_prompt     TEXT,
    last_prompt      TEXT
) STRICT;

CREATE INDEX sessions_by_activity ON sessions (last_activity_at) WHERE stage = 'listed';
CREATE INDEX sessions_by_workspace ON sessions (workspace, last_activity_at) WHERE stage = 'listed';
CREATE INDEX sessions_by_size ON sessions (bytes) WHERE stage = 'listed';
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;
-- These two let an idle sweep see at once that it has nothing to do.
CREATE INDEX sessions_that_expire ON sessions (last_activity_at) WHERE stage = 'listed' AND NOT pinned;
CREATE INDEX sessions_unfinished ON sessions (stage) WHERE stage IN ('building', 'deleted');

-- A node is a run of items, and takes the number of its first.
CREATE TABLE nodes (
    id        INTEGER PRIMARY KEY,
    last_item INTEGER NOT NULL,
    parent    INTEGER,
    kind      TEXT NOT NULL, -- turn or compaction
    outcome   TEXT,          -- NULL while it runs, and for good if its process died
    -- Names the node in any store, so that importing again adds only what is new.
    uid       INTEGER NOT NULL
) STRICT;

CREATE TABLE items (
    id         INTEGER PRIMARY KEY,
    role       INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    record     BLOB NOT NULL
) STRICT;

-- What the model is sent in place of everything before the compaction of the same id.
CREATE TABLE contexts (
    id     INTEGER PRIMARY KEY,
    record BLOB NOT NULL
) STRICT;

CREATE TABLE attachments (
    session INTEGER NOT NULL,
    name    TEXT NOT NULL,
    record  BLOB NOT NULL,
    PRIMARY KEY (session, name)
) STRICT;

CREATE TABLE payloads (
    sha256     BLOB PRIMARY KEY,
    file_bytes INTEGER NOT NULL,
    -- Its last user is gone, so the next sweep removes the file.
    unused     INTEGER NOT NULL DEFAULT FALSE
) STRICT, WITHOUT ROWID;

CREATE INDEX payloads_unused ON payloads (unused) WHERE unused;

CREATE TABLE payload_uses (
    session INTEGER NOT NULL,
    sha256  BLOB NOT NULL,
    PRIMARY KEY (session, sha256)
) STRICT, WITHOUT ROWID;

CREATE INDEX payload_uses_by_payload ON payload_uses (sha256);

-- Words arrive split, folded and stemmed, so the plainest tokenizer will do.
CREATE VIRTUAL TABLE search USING fts5 (words, content = '', contentless_delete = 1, tokenize = 'ascii');
-- Room for one transaction of an import, so that each adds one segment rather than several.
INSERT INTO search (search, rank) VALUES ('hashsize', 8388608);
-- Twice the default, so that an entry is rewritten a third less often.
INSERT INTO search (search, rank) VALUES ('automerge', 8);

CREATE TABLE usage_accounts (
    key       INTEGER PRIMARY KEY,
    workspace BLOB NOT NULL,
    model     TEXT NOT NULL,
    UNIQUE (workspace, model)
) STRICT;

-- One row per model request. It outlives its session. A NULL count is unknown.
CREATE TABLE usage (
    uid           INTEGER PRIMARY KEY, -- a request that several transcripts repeat counts once
    session       INTEGER,
    account       INTEGER NOT NULL,
    created_at    INTEGER NOT NULL,
    input_tokens  INTEGER,
    output_tokens INTEGER,
    cached_tokens INTEGER
) STRICT;

-- Sources as last imported, so that unchanged ones need not be read.
CREATE TABLE imported_files (
    path        BLOB PRIMARY KEY,
    fingerprint INTEGER NOT NULL,
    source      TEXT, -- NULL if it was no transcript
    sessions    INTEGER NOT NULL,
    mark        INTEGER -- its last record, which another file may give a title
) STRICT, WITHOUT ROWID;

-- Imported sessions that were deleted here, and must not come back unasked.
CREATE TABLE deleted_imports (id TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

PRAGMA user_version = 1;
