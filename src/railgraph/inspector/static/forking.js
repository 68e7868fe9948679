// The form that forks a run at a step.
import { change, focusOn, h, redraw } from "./dom.js";
import { announce, beginEdit, draftOf, editor, form, send } from "./forms.js";
import { icon } from "./icons.js";
import { button, notice, prose, refusal } from "./parts.js";
import { runHref } from "./routes.js";

const draftFor = (run, step) => draftOf(`fork ${run.id} ${step.id}`);
const edit = (run, step, feed) => beginEdit(draftFor(run, step), step.edit.value, feed, { run: run.id, step: step.id });

// The form holds the id, so that sending it twice cannot make two forks.
function freeId(run) {
  const taken = new Set(run.forks.map((one) => one.id));
  for (let count = taken.size + 1; ; count++) {
    const id = `${[...run.id].slice(0, 180).join("")}-fork-${count}`;
    if (!taken.has(id)) return id;
  }
}

export function forkButton(run, step, feed) {
  const draft = draftFor(run, step);
  const why = run.hindrance ? "This run is read only" : run.status === "running" && "Fork it once it has paused or ended";
  async function open() {
    Object.assign(draft, { mode: "again", forkId: draft.forkId ?? freeId(run) });
    if (step.edit && step.status === "ok") return edit(run, step, feed);
    redraw();
    focusOn(`${draft.id}-id`);
  }
  return button(".small", [icon("fork"), "Fork here"], open, { id: `${draft.id}-open`, isOff: Boolean(why), title: why || null, "aria-expanded": String(Boolean(draft.mode)) });
}

export function forkForm(run, step, feed) {
  const draft = draftFor(run, step);
  if (!draft.mode) return null;
  const isOff = draft.isBusy || (draft.effects && !draft.isAccepted);
  async function submit() {
    if (isOff) return;
    const [id, value] = [draft.forkId, draft.mode === "edit" ? draft.value : null];
    if (await send(draft, "fork", { run: run.id, step: step.id, fork_id: id, value, accepted: draft.effects ?? [] })) {
      Object.assign(draft, { mode: "", forkId: null, effects: null, isTyped: false });
      location.hash = runHref(id);
      announce("The fork has begun.", id);
    } else if (draft.effects && !draft.error) focusOn(`${draft.id}-accept`);
  }
  const way = (mode, label, onchange) =>
    h("label.choice", h("input", { type: "radio", name: `${draft.id}-way`, checked: draft.mode === mode, onchange: (event) => ((draft.effects = null), void onchange(event)) }), label);
  const close = () => {
    Object.assign(draft, { mode: "", effects: null, error: null });
    redraw();
    focusOn(`${draft.id}-open`);
  };
  return form(".forking", submit,
    h("p.muted", "A new run keeps what came before this step, and goes on from here. This run stays as it is."),
    step.edit && h("div.bar", { role: "radiogroup", "aria-label": "What the fork does with the step" },
      way("edit", "Give it another output", () => edit(run, step, feed)),
      way("again", "Run it again", change(() => (draft.mode = "again")))),
    draft.mode === "edit" && editor(draft, `The output of ${step.edit.address}`),
    h("label.field", h("span.label", "The fork's id"),
      h("input", { id: `${draft.id}-id`, required: true, maxlength: 200, value: draft.forkId, oninput: change((event) => (draft.forkId = event.target.value)) })),
    draft.effects && h("div", { role: "alert", key: "effects" },
      notice("paused", "warning",
        h("p", h("b", "The fork may repeat what this run has done.")),
        h("ul", draft.effects.map((one) => h("li", prose(one)))),
        h("label.choice", h("input", { type: "checkbox", id: `${draft.id}-accept`, checked: Boolean(draft.isAccepted), onchange: change((event) => (draft.isAccepted = event.target.checked)) }), "Repeat these effects"))),
    refusal(draft.error),
    h("div.bar", { key: "ending" }, button(".primary", "Fork", null, { type: "submit", isOff }), button("", "Cancel", close)));
}
