// One file's history: its changes with their prompts, who wrote each of its lines, and its versions.

/** @import { Annotation, Blame, FileChange, Version, Versions } from "../types.js" */
import { withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { bytes, count, dotted, localTime } from "../core/format.js";
import { remote } from "../core/remote.js";
import { navigate, param, setParams } from "../core/routes.js";
import {
  button,
  copy,
  faint,
  fault,
  field,
  form,
  hereWith,
  link,
  pages,
  sheet,
  showMore,
  tabs,
} from "../parts/common.js";
import { project } from "../parts/filters.js";
import { drawnItem } from "../parts/item.js";
import { placeOf, reasons } from "../parts/reasons.js";

const PAGE_LINES = 2000;
/** @type {Record<string, [route: string, draw: (data: any) => import("../core/dom.js").Child]>} */
const TABS = { "": ["/blame", changes], lines: ["/annotate", lines], versions: ["/versions", versions] };

export function file() {
  const path = param("path");
  const tab = Object.hasOwn(TABS, param("tab")) ? param("tab") : "";
  const [route, draw] = TABS[tab];
  const query = { path, project: project(), offset: param("offset"), version: param("version") };
  const { data, error } = path ? remote(withQuery(route, query), `${route} ${path} ${query.offset}`) : {};
  const box = h("input", {
    name: "path",
    value: path,
    required: true,
    placeholder: "src/main.rs, or src/main.rs:42",
    spellcheck: "false",
  });
  const content = sheet(
    "A file's history",
    h("h1", {}, "Who changed a file, and why"),
    form(
      (fields) => navigate(withQuery("/file", { path: fields.path.trim(), tab })),
      { class: "row" },
      field("File, and a line if you like", box),
      h("button", {}, "Show"),
    ),
    path
      ? tabs("Views of this file", "tab", { "": "Changes", lines: "Lines", versions: "Versions" })
      : faint("Or start from ", link("/commit", "a commit"), "."),
    fault(error?.message),
    data && [data.path !== path && faint(data.path), draw(data)],
  );
  return { title: path.split("/").at(-1) || "Files", content };
}

/** @param {Blame} blame */
function changes({ line, changes, next_offset }) {
  const nothing = line === null ? "No agent has changed that file." : "No agent is known to have written that.";
  /** @param {FileChange} change */
  const withCall = (change) => {
    const { session, delegated_run, has_result, commit, evidence, call } = change;
    const facts = [
      !has_result && "no result, so it may not have run",
      commit && `commit ${commit.slice(0, 7)}`,
      evidence === "guess" && "a guess",
    ];
    return reasons(change, facts, drawnItem(delegated_run ?? session, call, { isOpen: true }));
  };
  return [
    line !== null && h("pre", { class: "output" }, line),
    changes.length ? changes.map(withCall) : h("p", {}, nothing),
    next_offset !== null && h("p", {}, link(hereWith({ offset: next_offset }), "Older changes")),
  ];
}

/** The file in runs of lines, each beside the change that wrote it. @param {Annotation} annotation */
function lines({ lines, changes }) {
  const shown = lines.slice(0, pages() * PAGE_LINES);
  const starts = [...shown.keys()].filter((index) => index === 0 || shown[index].change !== shown[index - 1].change);
  const runs = starts.map((start, index) => {
    const own = shown.slice(start, starts[index + 1]);
    const change = changes[own[0].change ?? -1];
    const text = own.map(({ number, text }) => h("span", { "data-line": number }, `${text}\n`));
    const about =
      change &&
      dotted(
        localTime(change.created_at).slice(0, 10),
        change.evidence === "guess" && "a guess",
        change.prompt || change.title,
      );
    return h(
      "div",
      { key: start, class: change && "written" },
      change ? h("a", { href: placeOf(change), title: about }, about) : h("span", {}),
      h("pre", {}, text),
    );
  });
  const written = lines.filter((line) => typeof line.change === "number").length;
  return [
    faint(`Agents wrote ${written} of its ${count(lines.length, "line")}.`),
    h("div", { class: "annotated" }, runs),
    shown.length < lines.length && showMore("More lines"),
  ];
}

/** @param {Versions} known */
function versions({ versions }) {
  /** @param {Version} each */
  const row = (each) => {
    const { version, created_at, source, event, doubt, has_text, text, more_chars, command } = each;
    const toggle = () => setParams({ version: command ? null : version });
    return h(
      "li",
      { key: version },
      h(
        "div",
        {},
        link(placeOf(each), `${version}. ${event}`),
        h(
          "span",
          { class: "faint" },
          dotted(
            localTime(created_at),
            source,
            typeof each.bytes === "number" && bytes(each.bytes),
            doubt && `not whole: ${doubt}`,
          ),
        ),
        has_text &&
          button(command ? "Hide" : "View", toggle, {
            class: "more",
            "aria-label": `${command ? "Hide" : "View"} version ${version}`,
          }),
      ),
      command && [
        h("pre", { class: "output", tabindex: 0 }, text),
        Boolean(more_chars) && faint(`… ${count(more_chars ?? 0, "more character")}`),
        h(
          "p",
          { class: "row" },
          h("code", {}, command),
          button("Copy", () => copy(command)),
        ),
      ],
    );
  };
  if (!versions.length) return h("p", {}, "No agent has read all of that file, or changed it.");
  return h("ul", { class: "versions" }, versions.toReversed().map(row));
}
