// Which view each address shows, but for the first page's. That one is drawn before all these are loaded.

/** @import { Child } from "../core/dom.js" */
import { inSession } from "../parts/heading.js";
import { changes } from "./changes.js";
import { commit } from "./commit.js";
import { file } from "./file.js";
import { importing } from "./import.js";
import { newSession } from "./new.js";
import { outlineTab } from "./outline.js";
import { search } from "./search.js";
import { conversation } from "./session.js";
import { tree } from "./tree.js";
import { usage } from "./usage.js";

/** @type {Record<string, () => {title: string, content: Child}>} */
const VIEWS = { new: newSession, search, stats: usage, file, commit, import: importing };
/** @type {Record<string, Parameters<typeof inSession>[1]>} */
const TABS = { "": conversation, outline: outlineTab, files: changes, tree };

/** @param {string} path */
export function viewAt(path) {
  const [, section, id, tab = ""] = path.split("/");
  return id ? inSession(id, TABS[tab]) : VIEWS[section]();
}
