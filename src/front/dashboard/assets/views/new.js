// Starting a session.

import { h } from "../core/dom.js";
import { draftOf, edit } from "../core/drafts.js";
import { field, sheet, suggesting } from "../parts/common.js";
import { composer, focusPrompt } from "../parts/composer.js";
import { folders, workspaces } from "../parts/sidebar.js";

function starting() {
  const directory = {
    name: "directory",
    value: draftOf("new").directory ?? workspaces()?.here ?? "",
    /** @param {{target: HTMLInputElement}} event */
    oninput: ({ target }) => edit("new", { directory: target.value, fault: undefined }),
  };
  return [h("h1", {}, "New session"), field("Directory", suggesting(directory, folders())), composer(undefined)];
}

export function newSession() {
  return {
    title: "New session",
    content: h("div", { class: "view", mount: focusPrompt }, sheet("New session", starting())),
  };
}
