// Importing other agents' histories.

/** @import { ImportReport, Sources } from "../types.js" */
import { api } from "../core/api.js";
import { h } from "../core/dom.js";
import { refresh } from "../core/feed.js";
import { count, dotted } from "../core/format.js";
import { remote } from "../core/remote.js";
import { state, update } from "../core/state.js";
import { button, faint, fault, field, form, link, sheet } from "../parts/common.js";

export function importing() {
  /** @type {Sources | undefined} */
  const sources = remote("/sources").data;
  const followed = (sources?.followed ?? []).filter((place) => place.files > 0);
  const rows = followed.map(({ path, sources, sessions }) =>
    place(dotted(sources.join(", "), count(sessions, "session")), path),
  );
  const kept = rows.length > 0 && [h("h2", {}, "Kept current"), h("ul", { class: "rows" }, rows)];
  return { title: "Import", content: sheet("Import", h("h1", {}, "Import history"), importPanel(), kept) };
}

export function importPanel() {
  /** @type {{data?: Sources, error?: Error}} */
  const { data, error } = remote("/sources");
  const found = data?.found ?? [];
  const { imported } = state.visit;
  const share = state.live.import;
  const isRunning = share !== null || Boolean(state.visit.isImporting);
  return [
    faint("The agents' own files are only read. What they add later comes in by itself."),
    fault(error?.message),
    data && !found.length && h("p", {}, "The usual places hold no history that has yet to be imported."),
    found.length > 0 && [
      h(
        "ul",
        { class: "rows" },
        found.map(({ source, path }) => place(source, path)),
      ),
      h(
        "p",
        {},
        button("Import all of it", () => run(), { class: "primary", disabled: isRunning }),
      ),
    ],
    form(
      ({ path }) => run(path),
      { class: "row" },
      field(
        "A file, folder, export or backup",
        h("input", { name: "path", required: true, placeholder: "~/Downloads/export.zip", spellcheck: "false" }),
      ),
      h("button", { disabled: isRunning }, "Import"),
    ),
    isRunning && h("progress", { value: String(share ?? 0), "aria-label": "Importing" }),
    h("div", { role: "status" }, imported && !isRunning && outcome(imported)),
  ];
}

/** @param {string} name @param {string} path */
function place(name, path) {
  return h("li", { key: `${name} ${path}` }, h("b", {}, name), h("small", {}, path));
}

/** @param {string} [path] */
async function run(path) {
  const { visit } = state;
  if (visit.isImporting) return;
  update(() => (visit.isImporting = true));
  try {
    visit.imported = await api("/sources", "POST", { path });
  } finally {
    visit.isImporting = false;
    refresh(null);
  }
}

/** @param {ImportReport} report */
function outcome({ sources, deleted_here, skipped_records, failed }) {
  const lines = Object.entries(sources).map(([source, { imported, updated, unchanged }]) =>
    h("p", {}, `${source}: ${count(imported, "session")} imported, ${updated} updated, ${unchanged} unchanged.`),
  );
  return [
    lines.length || failed.length ? lines : h("p", {}, "No history of an agent that raw knows was found there."),
    deleted_here > 0 && faint(`Left out ${count(deleted_here, "session")} deleted here.`),
    skipped_records > 0 && faint(`${count(skipped_records, "record")} could not be read; the rest was kept.`),
    failed.map(({ path, error }) => fault(`${path}: ${error}`)),
    lines.length > 0 && link("/", "See the history"),
  ];
}
