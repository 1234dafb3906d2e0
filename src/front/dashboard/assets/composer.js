// Writing a prompt, in a new session or an open one.

import { api, explain, fill, h, navigate, sessionsChanged } from "./page.js";

/**
 * A form that hands its text to `send`. The text stays until that has succeeded.
 * @param {string} draftKey
 * @param {(submit: {submit_id: string, text: string}) => Promise<void>} send
 */
export function composer(draftKey, send) {
  const placeholder = "Ask something. Enter sends; Shift+Enter starts a line.";
  const text = h("textarea", { rows: 2, placeholder, ariaLabel: "Prompt", value: sessionStorage.getItem(draftKey) ?? "" });
  const submit = h("button", { className: "primary" }, "Send");
  const form = h("form", { className: "composer" }, text, submit);
  // It changes only with the text, so a second click or a retry is known for what it is.
  let submitId = crypto.randomUUID();

  text.oninput = () => {
    submitId = crypto.randomUUID();
    sessionStorage.setItem(draftKey, text.value);
  };
  text.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit.click();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    const sent = text.value;
    if (!sent.trim()) return;
    await send({ submit_id: submitId, text: sent });
    if (text.value === sent) text.value = "";
    sessionStorage.removeItem(draftKey);
    sessionsChanged();
  };
  return { form, text, submit };
}

/** @param {import("./page.js").View} view */
export async function newSession({ root, signal }) {
  const { here, workspaces, model, model_problem } = await api("/workspaces", { signal });
  const directory = h("input", { value: here, spellcheck: false });
  const known = h("datalist", { id: "directories" }, ...workspaces.map((/** @type {{path: string}} */ { path }) => new Option(path)));
  directory.setAttribute("list", known.id);
  const { form, text } = composer("draft", async (submit) => {
    const { id } = await api("/sessions", { method: "POST", body: { ...submit, workspace: directory.value } });
    navigate(`/sessions/${id}`);
  });
  const state = model_problem ? h("pre", { className: "problem" }, explain(model_problem)) : h("p", { className: "faint" }, `Model: ${model}`);
  fill(root, h("div", { className: "sheet" }, h("h1", {}, "New session"), h("label", {}, "Directory", directory, known), form, state));
  if (location.pathname === "/new") text.focus();
}
