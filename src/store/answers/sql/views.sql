-- What `Store::query` offers. Names and columns are stable, and docs/answers.md describes them.

CREATE TEMP TABLE visible (key INTEGER PRIMARY KEY, session TEXT, delegated_run TEXT, source TEXT, workspace TEXT);
CREATE INDEX temp.visible_by_session ON visible (session);

CREATE TEMP VIEW sessions AS
SELECT session AS id, raw_title(title, coalesce(first_prompt, (
           SELECT raw_text(record, role, created_at) FROM main.items
           WHERE id BETWEEN key << 24 AND (key + 1 << 24) - 1 ORDER BY role = 7, id LIMIT 1
       ))) AS title, v.source, v.workspace,
       CAST(repository AS TEXT) AS repository, raw_time(created_at) AS created_at,
       raw_time(last_activity_at) AS last_activity_at, max(turns, 1) AS turns, pinned, bytes
FROM visible AS v CROSS JOIN main.sessions USING (key) WHERE delegated_run ISNULL;

CREATE TEMP VIEW messages AS
SELECT session, delegated_run, raw_anchor(i.id, f.anchor, record) AS anchor, i.id - (key << 24) AS number,
       raw_role(role) AS role, raw_time(created_at) AS created_at, coalesce(agent, source) AS source, model, branch,
       raw_text(record, role, created_at) AS text
FROM visible CROSS JOIN main.items AS i ON i.id BETWEEN key << 24 AND (key + 1 << 24) - 1
LEFT JOIN main.facts AS f ON f.id = i.id LEFT JOIN main.provenances AS p ON p.id = (key << 24) + provenance;

CREATE TEMP VIEW tool_calls AS
SELECT session, delegated_run, raw_anchor(i.id, f.anchor, i.record) AS anchor, f.id - (key << 24) AS number,
       raw_time(i.created_at) AS created_at, coalesce(agent, source) AS source, model, branch, tool, failed,
       raw_text(i.record, i.role, i.created_at) AS arguments, raw_text(r.record, r.role, r.created_at) AS output
FROM visible CROSS JOIN main.facts AS f ON f.id BETWEEN key << 24 AND (key + 1 << 24) - 1 AND tool NOTNULL
LEFT JOIN main.items AS i ON i.id = f.id LEFT JOIN main.items AS r ON r.id = (key << 24) + result
LEFT JOIN main.provenances AS p ON p.id = (key << 24) + provenance;

-- A fork repeats its original's calls. SQLite takes the other columns from the row with the least `call`.
CREATE TEMP VIEW file_changes AS
SELECT session, delegated_run, anchor, created_at, source, tool, workspace, path FROM (
SELECT min(call), session, delegated_run, raw_anchor(i.id, f.anchor, record) AS anchor, raw_time(created_at) AS created_at,
       coalesce(agent, source) AS source, tool, workspace, path
FROM visible CROSS JOIN main.touched_files ON call BETWEEN key << 24 AND (key + 1 << 24) - 1 AND is_changed
CROSS JOIN main.facts AS f ON f.id = call AND failed IS NOT TRUE LEFT JOIN main.items AS i ON i.id = call
LEFT JOIN main.provenances AS p ON p.id = (key << 24) + provenance GROUP BY i.created_at, uid, path
);

CREATE TEMP VIEW usage AS
SELECT v.session, delegated_run, raw_time(created_at) AS created_at, coalesce(s.source, 'unknown') AS source, model,
       CAST(a.workspace AS TEXT) AS workspace, input_tokens, output_tokens, cached_tokens, cache_write_tokens,
       raw_cost(model, input_tokens, output_tokens, cached_tokens, cache_write_tokens, cache_write_1h_tokens,
                cost_nano_usd) AS cost_usd
FROM main.usage AS u JOIN main.usage_accounts AS a ON a.key = account LEFT JOIN visible AS v ON v.key = u.session
LEFT JOIN main.usage_sources AS s ON s.session = coalesce(u.session, 0);
