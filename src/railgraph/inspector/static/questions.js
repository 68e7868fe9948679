// A run's open questions, each with the form that answers it.
import { change, focusOn, h, redraw } from "./dom.js";
import { counted } from "./format.js";
import { announce, beginEdit, draftOf, editor, form, send } from "./forms.js";
import { icon } from "./icons.js";
import { button, prose, refusal } from "./parts.js";
import { named } from "./values.js";

const ENDS = "Rejecting ends the run.";
const KINDS = {
  review: { says: () => "waits for a review", edited: "The output", submit: "Approve the edit", rejecting: ENDS },
  approval: {
    says: (tool) => `asks to call \`${tool}\``,
    edited: "The arguments", submit: "Call with these", rejecting: "The call is not made, and the model is told why.",
  },
  in_doubt: {
    says: (tool) => `may or may not have called \`${tool}\``,
    asks: "Did it happen? Look in the system that it writes to before you answer.",
    approve: "It happened", edit: "It happened, with a result…", reject: "It did not happen…",
    edited: "Its result", submit: "It happened", confirm: "It did not happen",
    rejecting: "The model is told, and may make the call again.",
  },
  transition: { says: (node) => `asks to go on to \`${node}\``, edited: "The step's writes", submit: "Approve the edit", rejecting: ENDS },
  interrupt: {
    says: () => "waits for an answer", approve: "Answer true", edit: "Answer with a value…",
    edited: "The answer", submit: "Send the answer", rejecting: ENDS,
  },
};
const USUAL = { approve: "Approve", edit: "Edit…", reject: "Reject…", confirm: "Reject" };

const draftFor = (run, question) => draftOf(`question ${run.id} ${run.created} ${question.id}`);

// A question that someone else has answered stays in sight while its form has a draft or a refusal.
const seen = new Map(); // the run and the question, by their draft
const inUse = () => [...seen].filter(([draft]) => draft.mode || draft.error || draft.isBusy).map(([, asked]) => asked);
export const runsInUse = () => inUse().map(({ run }) => ({ ...run, questions: [], asked: 0 }));

async function answer(run, draft, questions, said) {
  if (!(await send(draft, "answer", { run: run.id, questions: questions.map((one) => one.id), ...said }))) return;
  for (const one of questions) Object.assign(draftFor(run, one), { mode: "", error: null, isTyped: false, answeredAt: run.revision });
  // The next question may take this one's place, and must not take a key that is still held down.
  focusOn("main");
  announce(`${questions.length > 1 ? "The answers were" : "The answer was"} taken.`, run.id);
}

function card(run, question, feed) {
  const [draft, kind] = [draftFor(run, question), { ...USUAL, ...KINDS[question.kind] }];
  const isGone = !draft.isBusy && !run.questions.includes(question);
  const isOff = Boolean(run.hindrance) || run.status === "running" || draft.isBusy || isGone;
  seen.set(draft, { run, question });
  const reply = (said) => isOff || answer(run, draft, [question], said);
  const enter = (mode, focus) => () => {
    Object.assign(draft, { mode, error: null });
    redraw();
    focusOn(`${draft.id}-${focus}`);
  };
  const ending = (name, label, back) =>
    h("div.bar", button(name, label, null, { type: "submit", isOff }), button("", "Cancel", enter("", back)));
  // A double click's second half may land on another question.
  const approve = (event) => event.detail > 1 || reply({ verdict: "approve" });
  const modes = {
    "": () =>
      h("div.bar", { key: "choices" },
        button(question.kind === "in_doubt" ? "" : ".primary", kind.approve, approve, { isOff }),
        button("", kind.edit, () => beginEdit(draft, question.value, feed, { run: run.id, question: question.id }), { isOff, id: `${draft.id}-edit` }),
        button("", kind.reject, enter("reject", "reason"), { isOff, id: `${draft.id}-reject` })),
    edit: () =>
      form(".edit", () => reply({ verdict: "edit", value: draft.value }),
        editor(draft, kind.edited), refusal(draft.error), ending(".primary", kind.submit, "edit")),
    reject: () =>
      form(".reject", () => reply({ verdict: "reject", reason: draft.reason }),
        h("label.field", h("span.label", "Reason, if you wish"),
          h("input", { id: `${draft.id}-reason`, value: draft.reason, oninput: change((event) => (draft.reason = event.target.value)) })),
        h("p.muted", kind.rejecting), refusal(draft.error), ending(".danger", kind.confirm, "reject")),
  };
  return h("article.question", { key: question.id, class: `asks-${question.kind}`, "aria-label": `Question of ${question.place}` },
    h("h3", icon(question.kind === "in_doubt" ? "warning" : "paused"), h("span", h("code", question.place), " ", prose(kind.says(question.subject)))),
    named(question.about, feed),
    kind.asks && h("p", h("b", kind.asks)),
    !draft.mode && refusal(draft.error),
    isGone && !draft.mode ? h("div.bar", button("", "Dismiss", enter(""))) : modes[draft.mode](),
    isGone && h("p", { role: "status" }, h("b", "This question is no longer open.")),
    !isGone && run.status === "running" && h("p.muted", "The run is at work. This can be answered once it has paused."));
}

export function questionsOf(run, feed, wanted = () => true) {
  const shown = run.questions.filter((one) => wanted(one) && draftFor(run, one).answeredAt !== run.revision);
  const gone = inUse().filter((one) => one.run.id === run.id && !run.questions.some(({ id }) => id === one.question.id));
  // A write in doubt is never answered along with others, nor a question that wants a value or has a draft.
  const plain = shown.filter((one) => !["in_doubt", "interrupt"].includes(one.kind) && !draftFor(run, one).mode);
  const draft = draftOf(`all ${run.id}`);
  const isOff = Boolean(run.hindrance) || run.status === "running" || draft.isBusy;
  const all = (event) => event.detail > 1 || answer(run, draft, plain, { verdict: "approve" });
  const left = shown.length && run.asked - run.questions.length;
  return [
    [...gone.map((one) => one.question), ...shown].map((one) => card(run, one, feed)),
    (plain.length > 1 || left > 0) &&
      h("div.bar.all", { key: "all" },
        plain.length > 1 && button("", `Approve these ${plain.length}`, all, { isOff }),
        left > 0 && h("span.muted", `${counted(left, "more question")} will follow.`)),
    plain.length > 1 && refusal(draft.error),
  ];
}
