-- What `Store::query` offers. Names and columns are stable, and docs/answers.md describes them.
--
-- Columns such as `anchor` are computed, so no index has them, and a join on one would compare every pair of rows.
-- Each `UNION ALL SELECT NULL … WHERE FALSE` adds no row, but keeps SQLite from merging that subquery into a join. SQLite
-- then computes the subquery once, with only the columns that are used, and builds an index on it. Texts stay outside
-- those subqueries, so that only the rows which a query gets to are decompressed.

-- This one is only a part of the others.
CREATE TEMP VIEW texts AS
SELECT i.id, raw_text(i.id, role, created_at, record, (SELECT frame FROM main.blocks WHERE id = raw_block(i.id, record))) AS text
FROM main.items AS i;

CREATE TEMP VIEW sessions AS
SELECT session AS id, raw_title(title, coalesce(first_prompt, (
           SELECT text FROM texts WHERE id = (
               SELECT id FROM main.items WHERE id BETWEEN key << 24 AND ((key + 1) << 24) - 1 ORDER BY role = 7, id LIMIT 1
           )
       ))) AS title, v.source, v.workspace,
       CAST(repository AS TEXT) AS repository, raw_time(created_at) AS created_at,
       raw_time(last_activity_at) AS last_activity_at, max(turns, 1) AS turns, pinned, bytes
FROM visible AS v CROSS JOIN main.sessions USING (key) WHERE delegated_run ISNULL;

CREATE TEMP VIEW messages AS
SELECT session, delegated_run, anchor, number, role, created_at, source, model, branch,
       (SELECT text FROM texts WHERE id = item) AS text
FROM (
    SELECT i.id AS item, session, delegated_run, raw_anchor(i.id, f.anchor, record) AS anchor, i.id - (key << 24) AS number,
           raw_role(role) AS role, raw_time(created_at) AS created_at, coalesce(agent, source) AS source, model, branch
    FROM visible CROSS JOIN main.items AS i ON i.id BETWEEN key << 24 AND ((key + 1) << 24) - 1
    LEFT JOIN main.facts AS f ON f.id = i.id LEFT JOIN main.provenances AS p ON p.id = (key << 24) + provenance
    UNION ALL SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL WHERE FALSE
);

CREATE TEMP VIEW tool_calls AS
SELECT session, delegated_run, anchor, number, created_at, source, model, branch, tool, failed,
       (SELECT text FROM texts WHERE id = call) AS arguments,
       (SELECT text FROM texts WHERE id = result) AS output
FROM (
    SELECT f.id AS call, (key << 24) + result AS result, session, delegated_run,
           raw_anchor(i.id, f.anchor, record) AS anchor, f.id - (key << 24) AS number, raw_time(created_at) AS created_at,
           coalesce(agent, source) AS source, model, branch, tool, failed
    FROM visible CROSS JOIN main.facts AS f ON f.id BETWEEN key << 24 AND ((key + 1) << 24) - 1 AND tool NOTNULL
    LEFT JOIN main.items AS i ON i.id = f.id LEFT JOIN main.provenances AS p ON p.id = (key << 24) + provenance
    UNION ALL SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL WHERE FALSE
);

-- A fork repeats its original's calls, here and in the next two views. SQLite takes the other columns from the row with
-- the least `call`.
CREATE TEMP VIEW commands AS
SELECT session, delegated_run, anchor, created_at, source, branch, line.value ->> 'command' AS command,
       line.value ->> 'folder' AS folder, failed,
       (SELECT raw_exit_status(r.id, r.role, r.created_at, r.record, (SELECT frame FROM main.blocks WHERE id = raw_block(r.id, r.record)))
        FROM main.items AS r WHERE r.id = result) AS exit_status
FROM (
    SELECT min(f.id) AS call, (key << 24) + result AS result, session, delegated_run, raw_anchor(i.id, f.anchor, record) AS anchor,
           raw_time(created_at) AS created_at, coalesce(agent, source) AS source, branch, workspace, failed
    FROM visible CROSS JOIN main.facts AS f ON f.id BETWEEN key << 24 AND ((key + 1) << 24) - 1 AND (raw_is_shell(tool) OR is_typed_by_user)
    CROSS JOIN main.items AS i ON i.id = f.id AND (tool NOTNULL OR role = 7)
    LEFT JOIN main.provenances AS p ON p.id = (key << 24) + provenance GROUP BY i.created_at, uid ORDER BY call
) CROSS JOIN json_each((
    SELECT raw_commands(c.id, c.role, c.created_at, c.record, (SELECT frame FROM main.blocks WHERE id = raw_block(c.id, c.record)), workspace)
    FROM main.items AS c WHERE c.id = call
)) AS line
UNION ALL SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL WHERE FALSE;

CREATE TEMP VIEW file_changes AS
SELECT session, delegated_run, anchor, created_at, source, tool, workspace, path
FROM (
    SELECT min(call), session, delegated_run, raw_anchor(i.id, f.anchor, record) AS anchor,
           raw_time(created_at) AS created_at, coalesce(agent, source) AS source, tool, workspace, path
    FROM visible CROSS JOIN main.touched_files ON call BETWEEN key << 24 AND ((key + 1) << 24) - 1 AND is_changed
    CROSS JOIN main.facts AS f ON f.id = call AND failed IS NOT TRUE LEFT JOIN main.items AS i ON i.id = call
    LEFT JOIN main.provenances AS p ON p.id = (key << 24) + provenance GROUP BY i.created_at, uid, path
);

CREATE TEMP VIEW commits AS
SELECT session, delegated_run, anchor, created_at, source, workspace, hash, branch, raw_masked(subject) AS subject
FROM (
    SELECT min(call), session, delegated_run, raw_anchor(i.id, f.anchor, record) AS anchor, raw_time(created_at) AS created_at,
           coalesce(agent, source) AS source, workspace, hash, coalesce(c.branch, p.branch) AS branch, subject
    FROM recorded_commits AS c CROSS JOIN visible ON key = call >> 24
    CROSS JOIN main.facts AS f ON f.id = call LEFT JOIN main.items AS i ON i.id = call
    LEFT JOIN main.provenances AS p ON p.id = (key << 24) + provenance GROUP BY i.created_at, uid, hash, subject
);

CREATE TEMP VIEW usage AS
SELECT v.session, delegated_run, raw_time(created_at) AS created_at, a.source, model,
       CAST(a.workspace AS TEXT) AS workspace, input_tokens, output_tokens, cached_tokens, cache_write_tokens,
       raw_cost(model, service_tier, sum_of, input_tokens, output_tokens, cached_tokens, cache_write_tokens,
                cache_write_1h_tokens, cost_nano_usd) AS cost_usd,
       NOT is_partial AND input_tokens + output_tokens NOTNULL
           AND raw_is_priced(model, service_tier, sum_of, input_tokens, output_tokens, cached_tokens, cache_write_tokens,
                             cache_write_1h_tokens, cost_nano_usd) AS is_complete,
       coalesce(sum_of, 1) AS requests, nullif(service_tier, '') AS service_tier
FROM main.usage AS u JOIN main.usage_accounts AS a ON a.key = account LEFT JOIN visible AS v ON v.key = u.session
WHERE a.key NOT IN (SELECT key FROM withheld_accounts)
UNION ALL SELECT NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL WHERE FALSE;
