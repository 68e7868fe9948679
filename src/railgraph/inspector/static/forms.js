// What the forms share: a draft that outlives the drawing of a page, an editor, and sending.
import { get, post, refresh } from "./api.js";
import { change, focusOn, h, redraw } from "./dom.js";
import { number } from "./format.js";
import { notice, prose } from "./parts.js";

const MOST_EDITED = 1_000_000;
const drafts = new Map();

export function draftOf(key) {
  if (!drafts.has(key)) drafts.set(key, { id: `draft-${drafts.size}`, mode: "", reason: "" });
  return drafts.get(key);
}

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.mode && (draft.isTyped || draft.reason))) event.preventDefault();
});

// An edit begins with the whole value, never with the part of it that is shown. `subject` says whose value it is.
export async function beginEdit(draft, value, feed, subject) {
  draft.error = null;
  if (!draft.isTyped && draft.mode !== "edit") draft.value = null; // the step may have run again since
  const warn = change((warning) => (draft.warning = warning));
  get("editing", subject).then((data) => warn(data.warning), (error) => warn(`The value could not be checked: ${error.message}`));
  try {
    if (value.length > MOST_EDITED) {
      draft.value ??= { text: "", is_json: value.is_json };
      draft.error = `This value has ${number(value.length)} characters, and the editor loads ${number(MOST_EDITED)} at most. Type a new one, or use the command line.`;
    }
    draft.value ??= { text: await feed.whole(value), is_json: value.is_json };
    draft.mode = "edit";
  } catch (error) {
    draft.error = error.message;
  }
  redraw();
  focusOn(`${draft.id}-text`);
}

export function editor(draft, label) {
  const { value, id } = draft;
  const form = (name, isJson) =>
    h("label.choice", h("input", { type: "radio", name: `${id}-form`, checked: value.is_json === isJson, onchange: change(() => (value.is_json = isJson)) }), name);
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) ? event.target.form.requestSubmit() : undefined;
  return h("div.editor",
    h("div.bar", h("label.label", { for: `${id}-text` }, label), h("span.end"), form("Text", false), form("JSON", true)),
    h("textarea", {
      id: `${id}-text`, spellcheck: "false", value: value.text, onkeydown,
      rows: Math.min(Math.max(value.text.split("\n", 14).length + 1, 3), 14),
      oninput: (event) => void ((value.text = event.target.value), (draft.isTyped = true)),
    }),
    value.text.includes("[redacted]") && h("p", h("b", "[redacted] stands for a key, and is sent as it is written here.")),
    h("div", { role: "status" }, draft.warning && notice("paused", "warning", prose(draft.warning))));
}

// Whether it was taken. A refusal is left in the draft, beside what was typed.
export async function send(draft, name, body) {
  if (draft.isBusy) return false;
  Object.assign(draft, { isBusy: true, error: null });
  redraw();
  const refused = await post(name, body).then(() => null, (error) => error);
  Object.assign(draft, { isBusy: false, error: refused?.message, effects: refused?.effects ?? draft.effects });
  if (refused?.effects) Object.assign(draft, { error: null, isAccepted: false });
  redraw();
  refresh();
  return !refused;
}

export const form = (name, submit, ...body) => h(`form${name}`, { onsubmit: (event) => (event.preventDefault(), void submit()) }, body);

export const news = { text: "", run: null };
let timer;

export function announce(text, run) {
  Object.assign(news, { text, run });
  clearTimeout(timer);
  timer = setTimeout(change(() => (news.text = "")), 6000);
  redraw();
}
