// The view of two runs side by side, step by step.
import { Feed, poll } from "./api.js";
import { change, h } from "./dom.js";
import { counted, duration, number, tokens } from "./format.js";
import { icon } from "./icons.js";
import { badge, button, empty, facts, flagsOf, kindOf, mark, pending, prose, spent } from "./parts.js";
import { adjust, compareHref, route, runHref } from "./routes.js";

const UNFOLDED = 8;

const keyOf = (row) => row.sides.map((one) => one?.id).join();

function difference({ name, rows }) {
  const side = (pieces, tag) =>
    h("div.line", { class: pieces ? tag : "absent" }, pieces?.map((piece, place) => (place % 2 && piece ? h(tag, piece) : piece)));
  const row = (one) =>
    one.note ? h("div.note", one.note) : one.sides ? [side(one.sides[0], "del"), side(one.sides[1], "ins")] : [h("div.line", one.same), h("div.line", one.same)];
  return h("div.difference", { key: name }, h("div.label", prose(name)), h("div.diff", rows.map(row)));
}

export function compareView([, run, other], signal) {
  const [feed, pulses] = [new Feed("compare"), [new Feed("pulse"), new Feed("pulse")]];
  const toggled = new Map();
  async function follow(round) {
    await Promise.all(pulses.map((one, side) => one.want({ run: [run, other][side] }, round)));
    await feed.want({ run, other, start: route().params.start, only: route().params.only }, pulses.map((one) => one.data?.version));
  }
  poll(follow, () => 2000, signal);

  const differs = (row) => row.differences.length > 0 || row.sides.includes(null);
  const head = (one) =>
    h("div.card.side",
      h("div.bar", h("a.id", { href: runHref(one.id) }, one.id), badge(one.status), h("span.muted.end", one.pipeline)),
      facts([["Worked", duration(one.worked)], ["Model calls", number(one.usage.calls)], ["Tokens", number(tokens(one.usage))], ["Cost", one.usage.cost]]));

  // What is inside a step is folded away, if nothing in there differs.
  function unfolded(rows) {
    let hiddenBelow = Infinity;
    return rows.flatMap((row, place) => {
      if (row.depth > hiddenBelow) return [];
      const end = rows.findIndex((one, at) => at > place && one.depth <= row.depth);
      const inside = rows.slice(place + 1, end < 0 ? undefined : end);
      const folds = inside.length > 0 && !differs(row) && !inside.some(differs);
      hiddenBelow = folds && !toggled.get(keyOf(row)) ? row.depth : Infinity;
      return { ...row, folds };
    });
  }

  function pair(row, isFlat, isEarly) {
    const key = keyOf(row);
    const isOpen = toggled.get(key) ?? isEarly;
    const cell = (step, side) =>
      h("div.cell", { style: { "--depth": isFlat ? 0 : row.depth } }, !step ? h("i.muted", "not in this run") : [
        kindOf(step),
        h("a.name", { href: runHref([run, other][side], { step: step.id }) }, isFlat ? step.address : step.label),
        flagsOf(step), step.status !== "ok" && mark(step.status),
        h("span.muted.end.wide", [duration(step.seconds), spent(step.usage)].filter(Boolean).join(" · ")),
      ]);
    const fold = { type: "button", "aria-expanded": String(isOpen), onclick: change(() => toggled.set(key, !isOpen)) };
    return h("li.pair", { key, class: differs(row) && "differs" },
      h("div.cells",
        row.differences.length || row.folds
          ? h("button.link.sign", fold, icon("fold"), row.folds ? "same" : "differs")
          : h("span.sign", !row.sides[0] ? "added" : !row.sides[1] ? "gone" : "same"),
        row.sides.map(cell)),
      isOpen && row.differences.map(difference));
  }

  function draw() {
    if (!feed.data) return pending(feed);
    const { runs, rows, differences, length, end } = feed.data;
    const [isFlat, start] = [Boolean(feed.params.only), Number(feed.params.start ?? 0)];
    const [count, isPart] = [rows.filter(differs).length, end - start < length];
    const early = new Set(rows.filter((row) => row.differences.length).slice(0, UNFOLDED).map(keyOf));
    const shown = isFlat ? rows : unfolded(rows);
    const only = { type: "checkbox", checked: Boolean(route().params.only), onchange: (event) => adjust({ only: event.target.checked && "1", start: null }) };
    return h("div.page.compare",
      h("div.bar.heading",
        h("h1", "Comparison"),
        h("span.muted", `${number(count)} of ${isPart ? "these " : ""}${counted(end - start, "step")} ${count === 1 ? "differs" : "differ"}`),
        h("label.choice.end", h("input", only), "Only differences"),
        h("a.button", { href: compareHref(other, run) }, "Swap sides")),
      h("div.sides", runs.map(head)),
      differences.length > 0 && h("div.card.pair.whole", differences.map(difference)),
      shown.length
        ? h("ol.card.pairs", shown.map((row) => pair(row, isFlat, early.has(keyOf(row)))))
        : empty("ok", length ? "These steps are alike" : "Neither run has recorded steps"),
      isPart && h("nav.pager", { "aria-label": "Pages" },
        h("span.muted", `Steps ${number(start + 1)} to ${number(end)} of ${number(length)}`),
        button("", "First", () => adjust({ start: null }), { isOff: !start }),
        button("", "Next", () => adjust({ start: end }), { isOff: end >= length })));
  }

  return { title: `${run} and ${other}`, draw };
}
