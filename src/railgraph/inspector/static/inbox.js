// The view of every question that waits for a person.
import { Feed, poll } from "./api.js";
import { h } from "./dom.js";
import { olderAndNewest } from "./paging.js";
import { badge, empty, hindrance, pending, prose, when } from "./parts.js";
import { questionsOf, runsInUse } from "./questions.js";
import { route, runHref } from "./routes.js";

export function inboxView(_, signal) {
  const feed = new Feed("inbox");
  const page = () => ({ after_time: route().params.after_time, after_id: route().params.after_id, also: JSON.stringify(runsInUse().map((run) => run.id)) });
  poll((round) => feed.want(page(), round), () => (feed.data?.runs.some((run) => run.status === "running") ? 500 : 2000), signal);

  // A run that comes while the page is open goes last, so that no button moves under the pointer.
  const places = new Map();
  function runs() {
    const found = new Map([...runsInUse(), ...feed.data.also, ...feed.data.runs].map((run) => [run.id, run]));
    for (const { id } of [...feed.data.runs, ...found.values()]) places.set(id, places.get(id) ?? places.size);
    return [...found.values()].sort((one, other) => places.get(one.id) - places.get(other.id));
  }

  const asking = (run) =>
    h("section.card.asking", { key: run.id },
      h("header", h("h2", h("a.id", { href: runHref(run.id) }, run.id)), h("span.muted", run.pipeline),
        run.status !== "paused" && badge(run.status), h("span.end.muted", when(run.updated))),
      hindrance(run.hindrance),
      questionsOf(run, feed));

  return {
    title: "Inbox",
    draw: () =>
      h("div.page.narrow",
        h("h1", "Inbox"),
        !feed.data ? pending(feed) : [
          runs().map(asking),
          !runs().length && empty("inbox", "Nothing waits for you",
            prose("A run asks here when it comes to an `Operator`, to a tool or an edge that needs approval, or to a write that is in doubt.")),
          olderAndNewest(feed.data),
        ]),
  };
}
