-- Shows a format 2 database as its upgrade would leave it, to one reader and without changing it.

CREATE TEMP VIEW store AS
SELECT nullif(retention_days, 7) AS retention_days, is_backup, id, changes, seen_at, doubted_at, copy_of FROM main.store;

CREATE TEMP TABLE exclusions (path, is_purged);
CREATE TEMP TABLE scans (session, rules, changed, item);
CREATE TEMP TABLE findings (item, digest, start, bytes, anchor, kind, preview);
