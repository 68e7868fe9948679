// A run's steps as a tree, each with its bars on the time axis.
import { change, h } from "./dom.js";
import { counted, duration, number } from "./format.js";
import { icon } from "./icons.js";
import { empty, flagsOf, kindOf, mark, pending, spent } from "./parts.js";

const MORE = 100;
const WAITS = { paused: "waited for a person for", failed: "lay failed for" };
const percent = (share) => `${(100 * share).toFixed(3)}%`;

// A wait takes the same small room, however long it was.
function axisOf({ total, waits }) {
  const gap = Math.min(0.07, 0.3 / waits.length);
  const at = (waited, seconds) => (seconds / (total || 1)) * (1 - gap * waits.length) + gap * waited;
  const rough = (total || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((times) => times * unit).find((one) => one >= rough);
  const times = Array.from({ length: Math.floor(total / step) + 1 }, (_, place) => place * step);
  const ticks = times.map((time) => ({ time, at: at(waits.filter(([place]) => place < time).length, time) }));
  const bands = waits.slice(0, 100).map(([place, seconds, status], waited) => ({ at: at(waited, place), said: `${WAITS[status] ?? "lay idle for"} ${duration(seconds)}` }));
  return { at, gap, bands, ticks: ticks.filter((one) => one.at < 0.9) };
}

const tickText = (time) => (!time ? "0" : time < 1 ? `${+(time * 1000).toPrecision(3)} ms` : time < 600 ? `${+time.toPrecision(3)} s` : duration(time));

export function timelineOf(feed, choose, reload) {
  const state = { opened: {}, find: "" };
  let revealed = null;
  const show = (id, count) => {
    state.opened = { ...state.opened, [id]: count };
    reload();
  };
  const toggle = (row) => show(row.id, row.shown ? 0 : Math.min(row.children, MORE));

  function onkeydown(event, row) {
    const { rows } = feed.data;
    const elements = [...event.currentTarget.parentNode.querySelectorAll(".row")];
    const place = elements.indexOf(event.currentTarget);
    const move = (to) => {
      elements[to]?.focus();
      if (rows[to]?.id) choose(rows[to].id);
    };
    const act = () => event.currentTarget.click();
    const action = {
      ArrowDown: () => move(place + 1),
      ArrowUp: () => move(place - 1),
      Home: () => move(0),
      End: () => move(rows.length - 1),
      ArrowRight: () => (row.shown ? move(place + 1) : row.children && toggle(row)),
      ArrowLeft: () => (row.id && row.shown ? toggle(row) : move(rows.findLastIndex((one, at) => at < place && one.depth < row.depth))),
      Enter: act,
      " ": act,
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  function line(row, axis, isChosen, isEntry) {
    const own = { role: "treeitem", "aria-level": row.depth + 1, tabindex: isEntry ? 0 : -1, style: { "--depth": row.depth }, onkeydown: (event) => onkeydown(event, row) };
    if (!row.id) {
      const more = () => row.more && show(row.more, row.shown + MORE);
      return h("div.row.more", { ...own, key: `more ${row.more}`, onclick: more },
        h("div.title", row.more ? `Show ${row.left > MORE ? `${MORE} of ` : ""}${number(row.left)} more` : `${number(row.left)} more fit; type more to find them`));
    }
    const bar = ([waited, start, end, status]) =>
      h("span.span", { class: `is-${status} kind-${row.kind}`, style: { left: percent(axis.at(waited, start)), width: percent(axis.at(waited, end) - axis.at(waited, start)) } });
    const said = [row.address, row.status, duration(row.seconds), spent(row.usage), row.is_critical && "on the critical path"].filter(Boolean);
    return h("div.row", {
        ...own, key: row.id, class: row.is_critical && "critical", title: said.join(" · "), "aria-label": said.join(", "),
        "aria-selected": String(isChosen), "aria-expanded": row.children ? String(row.shown > 0) : null, onclick: () => choose(row.id),
      },
      h("div.title",
        h("span.twisty", { onclick: (event) => void (row.children && (event.stopPropagation(), toggle(row))) }, row.children > 0 && icon("fold")),
        kindOf(row), h("span.name", row.label), flagsOf(row), row.status !== "ok" && mark(row.status)),
      h("div.took", duration(row.seconds)),
      h("div.track", row.bars.map(bar)));
  }

  function draw(chosen) {
    if (!feed.data) return h("div.timeline", pending(feed));
    const { rows, steps } = feed.data;
    if (!steps) return h("div.timeline", empty("runs", "No steps are recorded", "The run has not begun one, or was stored before railgraph recorded steps. What it has is beside this."));
    const axis = axisOf(feed.data);
    const entry = rows.find((row) => row.id === chosen) ?? rows[0];
    if (chosen !== revealed && entry?.id === chosen) {
      revealed = chosen;
      queueMicrotask(() => document.querySelector('.row[aria-selected="true"]')?.scrollIntoView({ block: "nearest" }));
    }
    const find = change((event) => ((state.find = event.target.value), reload()));
    return h("div.timeline",
      h("div.axis",
        h("div.title", h("input", { type: "search", id: "find", placeholder: `Find among ${counted(steps, "step")}`, "aria-label": "Find a step by its name or status", maxlength: 200, value: state.find, oninput: find })),
        h("div.took"),
        h("div.track", axis.ticks.map((one) => h("span.tick", { style: { left: percent(one.at) } }, tickText(one.time))))),
      h("div.rows",
        h("div.tree", { role: "tree", "aria-label": "Steps" },
          h("div.backdrop", { "aria-hidden": "true" }, h("div.title"), h("div.took"),
            h("div.track",
              axis.ticks.map((one) => h("span.rule", { style: { left: percent(one.at) } })),
              axis.bands.map((one) => h("span.wait", { style: { left: percent(one.at), width: percent(axis.gap) } }, h("span", one.said))))),
          rows.map((row) => line(row, axis, row.id === chosen, row === entry))),
        !rows.length && h("p.loading", "No step has that in its name, or that status.")),
      h("div.legend",
        h("span", h("i.sample.critical"), "critical path"), h("span", h("i.sample"), "other work"),
        axis.bands.length > 0 && h("span", h("i.sample.wait"), `waits, shortened: ${duration(feed.data.waits.reduce((sum, wait) => sum + wait[1], 0))}`)));
  }

  return { draw, params: () => ({ opened: JSON.stringify(state.opened), find: state.find.trim() }) };
}
