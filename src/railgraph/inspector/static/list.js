// The view of all runs, with its filters.
import { Feed, now, poll } from "./api.js";
import { change, h } from "./dom.js";
import { duration, number, tokens } from "./format.js";
import { icon } from "./icons.js";
import { FIRST, olderAndNewest } from "./paging.js";
import { badge, button, empty, pending, prose, when } from "./parts.js";
import { adjust, compareHref, route, runHref } from "./routes.js";

const STATUSES = ["queued", "running", "paused", "completed", "failed", "stopped", "interrupted", "cancelled", "rejected"];
const AGES = { 3600: "Last hour", 86400: "Last 24 hours", 604800: "Last 7 days", 2592000: "Last 30 days" };
const FILTERS = ["status", "pipeline", "id", "age"];
const ticked = new Map(); // the time at which each began

export function listView(_, signal, about) {
  const feed = new Feed("runs");
  const asked = () => Object.fromEntries([...FILTERS, ...Object.keys(FIRST)].map((name) => [name, route().params[name]]));
  poll((round) => feed.want(asked(), round), () => 2000, signal);
  const filter = (params) => adjust({ ...FIRST, ...params });

  const choice = (name, label, all, options) =>
    h("select", { key: name, "aria-label": label, value: route().params[name] ?? "", onchange: (event) => filter({ [name]: event.target.value }) },
      [["", all], ...options].map(([value, text]) => h("option", { key: value, value }, text)));

  function filters() {
    const { status = "", id = "", pipeline } = route().params;
    const pipelines = new Set([...(feed.data?.pipelines ?? []), pipeline].filter(Boolean));
    const chip = (name) =>
      h("button", { type: "button", "aria-pressed": String(name === status), onclick: () => filter({ status: name }) }, name || "all");
    return h("div.filters", { role: "search" },
      h("input", { type: "search", id: "find", placeholder: "Find a run by its id", "aria-label": "Run id", maxlength: 200, value: id, oninput: (event) => filter({ id: event.target.value }) }),
      h("div.chips", { role: "group", "aria-label": "Status" }, ["", ...STATUSES].map(chip)),
      choice("pipeline", "Pipeline", "All pipelines", [...pipelines].map((name) => [name, name])),
      choice("age", "Age", "Any time", Object.entries(AGES)));
  }

  function row(run) {
    const { usage } = run;
    const tick = change((event) => (event.target.checked ? ticked.set(run.id, run.created) : ticked.delete(run.id)));
    const open = (event) => event.target.closest("a, label") || String(getSelection()) || (location.hash = runHref(run.id));
    return h("tr", { key: run.id, onclick: open },
      h("td.tick", h("label", h("input", { type: "checkbox", "aria-label": `Compare ${run.id}`, checked: ticked.has(run.id), onchange: tick }))),
      h("td.run",
        h("div.bar", h("a.id", { href: runHref(run.id), "data-row": true }, run.id), run.origin && h("span.flag", { title: `A fork of ${run.origin}` }, icon("fork"), "fork")),
        run.reason && h("div.reason", prose(run.reason))),
      h("td.status", badge(run.status)),
      h("td.pipeline", run.pipeline),
      h("td.started.muted", when(run.created)),
      h("td.figure.wide", duration((run.status === "running" ? now() : run.updated) - run.created)),
      h("td.figure.wide", usage.calls ? number(tokens(usage)) : h("span.muted", "–")),
      h("td.figure.wide", { class: usage.cost === "unknown" && "muted" }, usage.calls ? usage.cost : h("span.muted", "–")));
  }

  function nothing() {
    if (Object.values(feed.params).some(Boolean)) {
      return empty("runs", "No run fits these filters", h("a", { href: "#/" }, "Show all runs"));
    }
    return empty("runs", "No runs yet",
      [h("code", about.data?.db), " has none. A run shows here as soon as it begins:"],
      h("code.command", "railgraph run pipeline.py"),
      prose("From Python, give `compile` this database as `db=`. To look at another, start the inspector with `--db`."));
  }

  function comparing() {
    const ids = [...ticked.keys()].sort((one, other) => ticked.get(one) - ticked.get(other));
    return ids.length > 0 && h("div.bar.end",
      h("span.muted", ids.length === 2 ? "2 runs are ticked" : "Tick two runs to compare them"),
      button("", "Clear", change(() => ticked.clear())),
      button(".primary", "Compare", () => (location.hash = compareHref(...ids)), { isOff: ids.length !== 2 }));
  }

  const head = h("tr",
    h("th.tick", h("span.unseen", "Compare")), h("th", "Run"), h("th.status", "Status"), h("th.pipeline", "Pipeline"), h("th.started", "Started"),
    h("th.figure.wide", { title: "From its start to its last change, with any waits" }, "Duration"), h("th.figure.wide", "Tokens"), h("th.figure.wide", "Cost"));
  return {
    title: "Runs",
    draw: () =>
      h("div.page",
        h("div.bar.heading", h("h1", "Runs"), comparing()),
        filters(),
        !feed.data ? pending(feed) : [
          feed.data.runs.length ? h("div.card", h("table.runs", h("thead", head), h("tbody", feed.data.runs.map(row)))) : nothing(),
          olderAndNewest(feed.data),
        ]),
  };
}
