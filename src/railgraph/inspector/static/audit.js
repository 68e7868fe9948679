// A machine's audit: each proposal with its verdict.
import { h } from "./dom.js";
import { counted, moment } from "./format.js";
import { badge, notice, pager, pending, prose, sentence } from "./parts.js";
import { adjust } from "./routes.js";
import { shown } from "./values.js";

const PAGE = 200;

export function auditOf(feed) {
  if (!feed.data) return pending(feed);
  const { entries, length, head, problem } = feed.data;
  const entry = (one) =>
    h("li.card.entry", { key: one.number },
      h("div.bar",
        h("span.muted.number", one.number),
        h("b", h("code", one.node), one.next && [" → ", h("code", one.next)]),
        badge(one.verdict), one.check && h("span.flag", `${one.check} check`),
        h("span.muted.end", { title: `${moment(one.time)}\n${one.hash}` },
          one.model_calls > 0 && `${counted(one.model_calls, "model call")} · `, one.tool_calls > 0 && `${counted(one.tool_calls, "tool call")} · `,
          h("code", one.hash.slice(0, 8)))),
      one.reason && h("p", sentence(one.reason)),
      one.writes && shown(one.writes, feed));
  return h("div.scroll",
    problem
      ? notice("failed", "warning", h("b", "The audit does not verify: "), prose(problem))
      : length ? notice("ok", "ok", h("b", `The chain of ${length} ${length > 1 ? "entries" : "entry"} verifies. `), "Its last hash is ", h("code", head))
      : h("p.muted", "The audit has no entry yet."),
    h("ol.stack", entries.map(entry)),
    pager(Number(feed.params.start ?? 0), PAGE, length, (start) => adjust({ start })));
}
