// The panel of a run as a whole: its questions, its input and outputs, and where the tokens went.
import { h } from "./dom.js";
import { number, tokens } from "./format.js";
import { badge, mark, pending, section, verdict, when } from "./parts.js";
import { questionsOf } from "./questions.js";
import { compareHref, runHref } from "./routes.js";
import { folded, named, shown } from "./values.js";

function valuesOf(run, feed) {
  const { input, outputs, answers, calls, shares } = feed.data;
  const answer = (one) =>
    h("div.named", h("div.bar", badge(one.verdict), h("code", one.place), h("span.muted.end", when(one.time))), one.detail && shown(one.detail, feed));
  const call = (one) => h("div.named", h("div.bar", verdict(one.verdict), h("code", `${one.place}:${one.name}`)), named(one.values, feed));
  const share = ({ name, usage }) =>
    h("tr", h("td", h("code", name)), h("td.figure", number(usage.calls)), h("td.figure", number(tokens(usage))), h("td.figure", usage.cost));
  // An agent's messages read better in its model calls.
  const isTalk = (one) => run.has_agents && one.name === "messages";
  const listed = (all) => [named(all.filter((one) => !isTalk(one)), feed), folded(all.filter(isTalk), feed)];
  return [
    input.length > 0 && section("Input", listed(input)),
    section(run.is_machine ? "State" : "Outputs", outputs.length ? listed(run.is_machine ? outputs : outputs.toReversed()) : h("p.muted", "It has none so far.")),
    answers.length > 0 && section("Answers", answers.map(answer)),
    calls.length > 0 && section("Tool calls", calls.map(call)),
    shares.length > 0 && section("Usage",
      h("table.shares", h("thead", h("tr", h("th", "Node"), ["Calls", "Tokens", "Cost"].map((name) => h("th.figure", name)))), h("tbody", shares.map(share)))),
  ];
}

export function summaryPanel(run, runFeed, feed) {
  const fork = (one) =>
    h("div.bar", { key: one.id }, mark(one.status), h("a.id", { href: runHref(one.id) }, one.id), h("a.end", { href: compareHref(run.id, one.id) }, "Compare"));
  return h("div.panel-body", { key: "the run" },
    questionsOf(run, runFeed),
    run.forks.length > 0 && section("Forks", run.forks.map(fork)),
    feed.data ? valuesOf(run, feed) : pending(feed));
}
