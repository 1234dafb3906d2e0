-- Shows a format 1 database as its upgrade would leave it, to one reader and without changing it.

CREATE TEMP VIEW store AS
SELECT nullif(retention_days, 7) AS retention_days, is_backup, printf('%032d', 0) AS id,
       (SELECT coalesce(max(key), 0) FROM main.sessions) AS changes, NULL AS seen_at, NULL AS doubted_at, NULL AS copy_of
FROM settings;

CREATE TEMP VIEW sessions AS
SELECT *, leaf AS active_leaf, leaf IS NOT source_leaf AS leaf_is_own,  FALSE AS misdated,
       (SELECT count(*) FROM main.items WHERE items.id BETWEEN key << 24 AND (key + 1 << 24) - 1 AND role = 0) AS turns,
       0 AS pin_stamp, NULL AS owner, last_item AS own_item, 0 AS kept_at, key AS changed, redacted AS has_untraced_redaction,
       last_activity_at + EXISTS (
           SELECT 1 FROM main.nodes WHERE nodes.id BETWEEN (key << 24) + leaf + 1 AND (key + 1 << 24) - 1
       ) AS leaf_stamp,
       CASE WHEN title ISNULL THEN 0
            WHEN source = 'claude-code' AND NOT renamed AND (title LIKE '/%' OR title LIKE '$ %') THEN -2
            ELSE last_activity_at * 1024
       END AS title_stamp
FROM main.sessions;

CREATE TEMP VIEW tombstones AS
SELECT id, FALSE AS has_expired, TRUE AS was_imported, 0 AS changed, NULL AS as_of FROM deleted_imports;

CREATE TEMP VIEW attachments AS SELECT *, 0 AS changed FROM main.attachments;
CREATE TEMP VIEW nodes AS SELECT *, NULL AS runs, FALSE AS is_split FROM main.nodes;
CREATE TEMP VIEW usage AS
SELECT *, NULL AS cache_write_tokens, NULL AS cache_write_1h_tokens, NULL AS cost_nano_usd FROM main.usage;
CREATE TEMP VIEW usage_sources AS
SELECT 0 AS session, 'raw' AS source, NULL AS id UNION ALL SELECT key, coalesce(source, 'raw'), id FROM main.sessions;
CREATE TEMP VIEW imported_files AS
SELECT *, 0 AS importer_version, 0 AS bytes, NULL AS read_at, NULL AS set_aside
FROM main.imported_files WHERE fingerprint != 0 OR source NOTNULL;
CREATE TEMP VIEW places AS SELECT path, source FROM main.imported_files WHERE fingerprint = 0 AND source ISNULL;
CREATE TEMP VIEW backfills AS SELECT column1 AS job, 0 AS next FROM (VALUES ('facts'), ('index'), ('usage'), ('usage index'));

CREATE TEMP TABLE facts (id INTEGER PRIMARY KEY, uid, source_id, moves, anchor, provenance, tool, result, failed, opens_turn, revised);
CREATE TEMP TABLE usage_totals (session, account);
CREATE TEMP TABLE tools_used (session, tool);
CREATE TEMP TABLE provenances (id INTEGER PRIMARY KEY, agent, provider, model, branch);
CREATE TEMP TABLE touched_files (call, path, is_changed, name);
CREATE TEMP TABLE fingerprints (digest, salt, bytes, tag, is_applied);
CREATE TEMP TABLE scans (session, rules, changed, item);
CREATE TEMP TABLE findings (item, digest, start, bytes, anchor, kind, preview);
CREATE TEMP TABLE false_alarms (digest);
CREATE TEMP TABLE remotes (key);
CREATE TEMP TABLE streams (remote, owner, id, about, sent_item, arrival);
CREATE TEMP TABLE exclusions (path, is_purged);
CREATE TEMP TABLE search_segments (id INTEGER PRIMARY KEY, fences);
CREATE TEMP TABLE lookouts (path, kind, stamp, modified_at);
CREATE TEMP TABLE origins (id, session, source, name, workspace, path, leaf, progress, handoff);
