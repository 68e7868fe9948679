// The view of one run, which follows it as it goes.
import { agentsOf } from "./agents.js";
import { Feed, poll } from "./api.js";
import { auditOf } from "./audit.js";
import { focusOn, h } from "./dom.js";
import { counted, duration, number, tokens } from "./format.js";
import { announce, draftOf, send } from "./forms.js";
import { graphOf } from "./graph.js";
import { icon } from "./icons.js";
import { badge, button, empty, facts, hindrance, notice, pending, refusal, sentence, when } from "./parts.js";
import { adjust, compareHref, route, runHref } from "./routes.js";
import { stepPanel } from "./step.js";
import { summaryPanel } from "./summary.js";
import { timelineOf } from "./timeline.js";

const NAMES = ["pulse", "run", "drawing", "timeline", "values", "step", "audit", "agents"];
const ENDINGS = { queued: "It waits for a worker.", cancelled: "It was cancelled, and can be resumed.", failed: "It failed.", stopped: "It reached a limit.", rejected: "It was rejected.", interrupted: "It stopped before its end, and can be resumed." };

export function runView([, ...path], signal) {
  const id = path.join("/");
  const feeds = Object.fromEntries(NAMES.map((name) => [name, new Feed(name)]));
  function choose(step) {
    if (document.activeElement.closest("#panel")) focusOn("panel"); // what has the focus is about to go
    adjust({ step });
  }
  const graph = graphOf(feeds.drawing, choose, signal);
  const timeline = timelineOf(feeds.timeline, choose, () => load());
  const isRunning = () => ["queued", "running"].includes(feeds.pulse.data?.version.at(-1));
  let beat = 0;

  // What has a clock in it is read at each beat of a running run, and the rest when the run changes.
  function load() {
    const { step, tab, start } = route().params;
    const [run, changed] = [id, feeds.pulse.data?.version];
    const moved = [changed, feeds.pulse.data?.around, isRunning() && beat];
    return Promise.all([
      feeds.run.want({ run }, moved),
      feeds.drawing.want({ run }, changed?.[0]),
      feeds.timeline.want({ run, step, ...timeline.params() }, moved),
      step ? feeds.step.want({ run, step }, moved) : feeds.values.want({ run }, changed),
      ["audit", "agents"].includes(tab) && feeds[tab].want({ run, start }, tab === "agents" ? moved : changed),
    ]);
  }

  async function follow(round) {
    await feeds.pulse.want({ run: id }, round);
    beat = round;
    if (feeds.pulse.data && !signal.aborted) await load();
  }
  poll(follow, () => (isRunning() ? 400 : 1000), signal);

  function heading(run) {
    const { usage, fork } = run;
    const draft = draftOf(`resume ${id}`);
    const mayResume = ["failed", "stopped", "interrupted", "cancelled"].includes(run.status) || (run.status === "paused" && !run.asked);
    async function resume() {
      if (!(await send(draft, "resume", { run: id, revision: run.revision }))) return;
      focusOn("main");
      announce("The run goes on.", id);
    }
    return h("header.run-head",
      h("div.top",
        h("div.who",
          h("div.bar", h("h1.id", id), h("span", { role: "status" }, badge(run.status)),
            mayResume && button(".primary.small", [icon("play"), "Resume"], resume, { isOff: Boolean(run.hindrance) || draft.isBusy })),
          h("p.muted",
            h("a", { href: `#/?${new URLSearchParams({ pipeline: run.pipeline })}` }, run.pipeline), " · began ", when(run.created),
            run.owner && ` · in ${run.owner}`,
            fork && [
              " · a fork of ", h("a", { href: runHref(run.origin, { step: fork.step }) }, run.origin), " at ", h("code", fork.address), fork.is_edited && ", edited",
              " · ", h("a", { href: compareHref(run.origin, id) }, "Compare the two"),
            ])),
        facts([
          ["Worked", duration(run.worked)],
          ["Model calls", number(usage.calls) + (usage.cached ? ` + ${number(usage.cached)} cached` : "")],
          ["Tokens", number(tokens(usage)) + (run.budget ? ` of ${number(run.budget)}` : "")],
          ["Cost", usage.cost],
        ])),
      ENDINGS[run.status] && notice(run.status, run.status,
        h("p.clamped", sentence(run.reason || ENDINGS[run.status])),
        run.failure && h("button.link", { type: "button", onclick: () => choose(run.failure) }, "Show the step")),
      refusal(draft.error),
      hindrance(run.hindrance));
  }

  function draw() {
    const run = feeds.run.data;
    if (feeds.pulse.error?.status === 404) {
      return empty("runs", "No such run", sentence(`${feeds.pulse.error.message}.`), h("a", { href: "#/" }, "Show all runs"));
    }
    if (!run) return pending(feeds.pulse.error ? feeds.pulse : feeds.run);
    const { step, tab: asked } = route().params;
    const key = step && feeds.step.data?.key;
    const tabs = {
      "": ["Overview", () => h("div.split", graph(run, key, "beside"), timeline.draw(step))],
      graph: ["Graph", () => graph(run, key, "alone")],
      timeline: ["Timeline", () => timeline.draw(step)],
      ...(run.has_agents && { agents: ["Agents", () => agentsOf(feeds.agents, step, choose)] }),
      ...(run.is_machine && { audit: ["Audit", () => auditOf(feeds.audit)] }),
    };
    const tab = Object.hasOwn(tabs, asked) ? asked : "";
    const link = ([name, [label]]) =>
      h("a", { key: label, href: runHref(id, { tab: name, step }), "aria-current": name === tab && "page" }, label);
    const panel = !step ? summaryPanel(run, feeds.run, feeds.values) : feeds.step.data ? stepPanel(run, feeds.run, feeds.step, choose) : pending(feeds.step);
    return h("div.run-page",
      heading(run),
      h("div.work",
        h("nav.tabs", { "aria-label": "Views of the run" },
          Object.entries(tabs).map(link),
          step && run.asked > 0 && h("button.link.end", { type: "button", onclick: () => choose("") }, badge("paused", counted(run.asked, "question")))),
        h("div.stage", tabs[tab][1]())),
      h("aside.panel", { id: "panel", tabindex: -1, class: step && "of-step", "aria-label": step ? "The step" : "The run" }, panel));
  }

  return { title: id, draw, load, escape: () => choose("") };
}
