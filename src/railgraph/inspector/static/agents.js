// Who gave which task to whom, and what came back.
import { h } from "./dom.js";
import { counted, duration, number } from "./format.js";
import { badge, flagsOf, kindOf, mark, pager, pending, spent } from "./parts.js";
import { adjust } from "./routes.js";

const PAGE = 200;

function treeOf(agents) {
  const way = [{ depth: -1, below: [] }];
  for (const one of agents) {
    while (way.at(-1).depth >= one.depth) way.pop();
    const node = { ...one, below: [] };
    way.at(-1).below.push(node);
    way.push(node);
  }
  return way[0].below;
}

export function agentsOf(feed, chosen, choose) {
  if (!feed.data) return pending(feed);
  const call = (one) =>
    h("button.button.small", { type: "button", key: one.id, onclick: () => choose(one.id) }, mark(one.status), h("code", one.label), flagsOf(one));
  const said = (name, text) => text && h("div.said", h("span.label", name), h("span", text));
  const agent = (one) =>
    h("div.card.entry.agent", { class: one.id === chosen && "chosen" },
      h("div.bar",
        kindOf(one), h("button.link.id", { type: "button", onclick: () => choose(one.id) }, one.label), badge(one.status), flagsOf(one),
        h("span.muted.end", [counted(one.turns, "turn"), duration(one.seconds), spent(one.usage)].filter(Boolean).join(" · "))),
      said("Task", one.task),
      one.tools.length > 0 && said("Tools", h("span.bar", one.tools.map(call), one.tool_calls > one.tools.length && `and ${number(one.tool_calls - one.tools.length)} more`)),
      said("Report", one.report));
  const branches = (nodes) => nodes.length > 0 && h("ol.stack.team", nodes.map((one) => h("li", { key: one.id }, agent(one), branches(one.below))));
  return h("div.scroll",
    branches(treeOf(feed.data.agents)),
    pager(Number(feed.params.start ?? 0), PAGE, feed.data.length, (start) => adjust({ start })));
}
