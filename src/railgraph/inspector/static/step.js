// The panel of one step.
import { h } from "./dom.js";
import { counted, duration, moment, number } from "./format.js";
import { forkButton, forkForm } from "./forking.js";
import { icon } from "./icons.js";
import { badge, button, facts, flagsOf, kindOf, notice, prose, section, stepLine, verdict } from "./parts.js";
import { questionsOf } from "./questions.js";
import { folded, named, shown } from "./values.js";

function message(one, feed) {
  return h("div.message", { class: `from-${one.role}` },
    h("div.label", one.role, one.name && h("code", one.name)),
    one.content && shown(one.content, feed),
    one.calls.map((call) => h("div.named", h("div.label", icon("tool"), "calls ", h("code", call.name)), shown(call.arguments, feed))));
}

function modelCall({ call }, feed) {
  return [
    call.reply && section("Reply", message(call.reply, feed)),
    section("Prompt",
      call.left_out > 0 && h("p.muted", `${counted(call.left_out, "earlier message")} can be read as JSON, below.`),
      call.messages.map((one) => message(one, feed)),
      !call.messages.length && h("p.muted", prose("It was not stored: `store_prompts` is off, or no request was made."))),
    call.exact.length > 0 && section("In full", folded(call.exact, feed)),
  ];
}

function setbacks(step, feed) {
  const retry = (one) => h("li", `${one.error} (tried again after ${duration(one.wait)})`);
  return [
    step.errors.map((one) =>
      h("section.part.error", h("h3", !one.is_last ? `Earlier, at ${moment(one.time)}` : step.status === "rejected" ? "Rejected" : "Error"), shown(one.text, feed))),
    step.problem && notice("paused", "warning", h("p", h("b", "This call repairs the reply before it.")), h("p", step.problem)),
    step.retries.length > 0 && notice("stopped", "warning", h("p", h("b", `The request failed ${step.retries.length > 1 ? `${step.retries.length} times` : "once"}.`)), h("ul", step.retries.map(retry))),
  ];
}

export function stepPanel(run, runFeed, feed, choose) {
  const step = feed.data;
  const { usage, visits } = step;
  const isTool = step.kind === "tool";
  const crumb = (label, id) => [h("button.link", { type: "button", onclick: () => choose(id) }, label), icon("fold")];
  // The calls of one turn all have their caller's place.
  const isOwn = (question) => (step.asks ? step.asks.includes(question.id) : question.place === step.place);
  return h("div.panel-body", { key: step.id },
    h("header",
      h("nav.crumbs", { "aria-label": "Where the step is" }, crumb("Run", ""), step.around.map((one) => crumb(one.label, one.id)),
        button(".bare.small.end", icon("close"), () => choose(""), { "aria-label": "Close the step", title: "Close (Esc)" })),
      h("div.bar", kindOf(step), h("h2", step.label), h("span.end", forkButton(run, step, feed))),
      h("div.bar",
        step.verdict ? verdict(step.verdict) : badge(step.status), flagsOf({ ...step, verdict: null }),
        step.is_critical && h("span.flag", "critical path"),
        visits && h("span.bar.end",
          h("span.muted", `${number(visits.place)} of ${number(visits.count)}`),
          button(".small", "‹", () => choose(visits.before), { "aria-label": "The time before" }),
          button(".small", "›", () => choose(visits.after), { "aria-label": "The next time" })))),
    forkForm(run, step, feed),
    questionsOf(run, runFeed, (question) => step.status === "paused" && isOwn(question)),
    facts([
      ["Took", duration(step.seconds)],
      usage.calls && ["Tokens", `${number(usage.input)} in, ${number(usage.output)} out`],
      usage.calls && ["Cost", usage.cost],
    ]),
    setbacks(step, feed),
    step.inputs.length > 0 && (isTool ? section("Arguments", shown(step.inputs[0].value, feed)) : section("Inputs", named(step.inputs, feed))),
    step.output && !(isTool && step.output.text === step.errors.at(-1)?.text.text) && section(isTool ? "What the model was told" : "Output", shown(step.output, feed)),
    step.call && modelCall(step, feed),
    step.children > 0 && section("Inside",
      h("div.lines", step.inside.map((one) => stepLine(one, choose))),
      step.children > step.inside.length && h("p.muted", `The timeline has ${number(step.children - step.inside.length)} more.`)),
    section("Details", h("div.listed", facts([["Address", h("code", step.address)], ["Began", moment(step.start)], ...step.facts]))));
}
