// Writing a prompt, in a new session or an open one.

/** @import { Details, Switch } from "../types.js" */
/** @import { Work } from "./commands.js" */
import { api, MAX_BODY_BYTES, Refusal } from "../core/api.js";
import { h } from "../core/dom.js";
import { draftOf, edit, joined } from "../core/drafts.js";
import { bytes } from "../core/format.js";
import { navigate } from "../core/routes.js";
import { state, toast } from "../core/state.js";
import { help, meaningOf } from "./commands.js";
import { faint, fault, form } from "./common.js";
import { modelLine, nextTurnChoice, switchTo } from "./model.js";

const PLACEHOLDER = "Ask something, or type /help";

export function focusPrompt() {
  document.getElementById("prompt")?.focus();
}

/**
 * @param {Details | undefined} details none for a new session
 * @param {string | false} [busy] why the session cannot take a turn now
 */
export function composer(details, busy) {
  const key = details?.session.id ?? "new";
  const draft = draftOf(key);
  const meaning = meaningOf(draft.text, key, details);
  const obstacle = obstacleTo(meaning, key, busy);

  const submit = () => {
    focusPrompt();
    if (!draft.text.trim()) return;
    state.toast = null;
    if ("mistake" in meaning) return edit(key, { fault: meaning.mistake });
    if (obstacle) return edit(key, { wasHeldBack: true });
    if ("kind" in meaning) return send(key, meaning);
    if ("switch" in meaning) return sendSwitch(key, meaning.switch);
    edit(key, { text: "" });
    return meaning.run();
  };
  const box = {
    id: "prompt",
    rows: 2,
    placeholder: PLACEHOLDER,
    "aria-label": "Prompt",
    value: draft.text,
    /** @param {HTMLElement} element */
    mount: (element) => state.visit.focus === "prompt" && element.focus(),
    /** @param {{target: HTMLTextAreaElement}} event */
    oninput: ({ target }) =>
      edit(key, { text: target.value, attempt: undefined, fault: undefined, wasHeldBack: false }),
    /** @param {KeyboardEvent} event */
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      submit();
    },
  };
  const isShell = "kind" in meaning && meaning.kind === "shell";
  return [
    fault(draft.fault),
    h(
      "div",
      { role: "status" },
      obstacle && draft.wasHeldBack
        ? faint(`Not sent: ${obstacle}. Your text stays here.`)
        : draft.sending && faint("Sending…"),
    ),
    form(
      submit,
      { class: "composer" },
      h("textarea", box),
      h("button", { class: "primary", disabled: Boolean(obstacle) }, isShell ? "Run" : "Send"),
    ),
    modelLine(key, obstacleToAnything(key, busy)),
    state.dialog?.name === "help" && help(),
  ];
}

/** @param {ReturnType<typeof meaningOf>} meaning @param {string} key @param {string | false} [busy] */
function obstacleTo(meaning, key, busy) {
  if ("run" in meaning || "mistake" in meaning) return false;
  const needsModel = "kind" in meaning && meaning.kind !== "shell";
  return (
    obstacleToAnything(key, busy) || (needsModel && nextTurnChoice(key)?.problem && "there is no model to send it to")
  );
}

/** Why the server can be sent neither a turn nor a switch now. @param {string} key @param {string | false} [busy] */
function obstacleToAnything(key, busy) {
  if (state.live.connection !== "open") return "the dashboard cannot be reached";
  if (draftOf(key).isSwitching) return "the switch of agent or model is still on its way";
  if (draftOf(key).sending) return "the last prompt is still on its way";
  return busy;
}

/** Like a prompt, the command comes back to the box if it is refused. @param {string} key @param {Switch} wanted */
async function sendSwitch(key, wanted) {
  const { text } = draftOf(key);
  edit(key, { text: "", sending: text, wasHeldBack: false });
  try {
    await switchTo(key, wanted);
    edit(key, { sending: undefined });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    edit(key, { text: joined(text, draftOf(key).text), sending: undefined, fault: error.message });
  }
}

/** The text leaves the box at once, and comes back if the server does not take it. @param {string} key @param {Work} work */
async function send(key, work) {
  const { text, picked, directory, attempt = crypto.randomUUID() } = draftOf(key);
  const { visit } = state;
  const body = { ...work, submit_id: attempt, ...(key === "new" && { picked, workspace: directory }) };
  const { size } = new Blob([JSON.stringify(body)]);
  if (size > MAX_BODY_BYTES) {
    return edit(key, {
      fault: `This prompt is ${bytes(size)}, and the page sends 2 MiB at most. Save it as a file, and name that in a prompt.`,
    });
  }
  edit(key, { text: "", sending: text, attempt, fault: undefined, wasHeldBack: false });
  visit.transcript?.goTo("end");
  try {
    const { id, is_repeat } = await api(key === "new" ? "/sessions" : `/sessions/${key}/turns`, "POST", body);
    edit(key, { sending: undefined, attempt: undefined });
    if (key === "new" && visit === state.visit) enter(id);
    if (is_repeat) toast("That prompt had arrived already, so it was not run again.");
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    edit(key, { text: joined(text, draftOf(key).text), sending: undefined, fault: error.message });
  }
}

/** Goes to a session that has just begun, with what was typed meanwhile. @param {string} id */
function enter(id) {
  edit(id, { text: draftOf("new").text });
  edit("new", { text: "", directory: undefined, picked: undefined });
  navigate(`/sessions/${id}`);
  state.visit.focus = "prompt";
}
