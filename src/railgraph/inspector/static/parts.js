// The pieces that every view uses.
import { h } from "./dom.js";
import { ago, duration, moment, number, tokens, words } from "./format.js";
import { icon, toneOf } from "./icons.js";

const VERDICTS = { ok: "ok", answered: "ok", error: "failed", waiting: "paused", in_doubt: "paused", not_made: "stopped" };

export const badge = (status, text = status) => h("span.badge", { class: `is-${toneOf(status)}` }, icon(status), text);
export const mark = (status) =>
  h("span.mark", { class: `is-${toneOf(status)}`, role: "img", "aria-label": status, title: status }, icon(status));
export const verdict = (name) => badge(VERDICTS[name] ?? "rejected", words(name));
export const when = (time) => h("time", { title: moment(time) }, ago(time));
export const kindOf = (step) => h("span.kind", { class: `kind-${step.kind}`, title: step.kind }, icon(step.kind));
export const spent = (usage) => (usage.calls ? `${number(tokens(usage))} tokens · ${cost(usage)}` : "");
export const cost = (usage) => (usage.cost === "unknown" ? "unknown cost" : usage.cost);

export function flagsOf(step) {
  const names = [...step.flags];
  if (step.verdict && step.verdict !== "ok") names.push(words(step.verdict));
  return names.map((name) => h("span.flag", { class: `flag-${name.replaceAll(" ", "-")}` }, name));
}

// Our messages put names between backticks.
export const prose = (text) => text.split(/`([^`\n]*)`/).map((piece, place) => (place % 2 ? h("code", piece) : piece));
export const sentence = (text) => prose(text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)));

export const section = (title, ...body) => h("section.part", { key: `part ${title}` }, h("h3", title), body);

export const facts = (pairs) =>
  h("dl.facts", pairs.filter((pair) => pair?.[1]).map(([name, held]) => h("div", { key: name }, h("dt", name), h("dd", held))));

export const empty = (picture, title, ...body) => h("div.empty", icon(picture), h("h2", title), body.map((one) => h("p", one)));

export const notice = (tone, picture, ...body) =>
  h("div.notice", { key: `notice ${tone} ${picture}`, class: `is-${tone}` }, icon(picture), h("div", body));

export const refusal = (text) => text && h("div", { role: "alert", key: "refusal" }, notice("failed", "warning", sentence(text)));

// What stands in for a feed that has no data yet.
export const pending = (feed) =>
  feed.error ? empty("warning", "This cannot be shown", sentence(feed.error.message)) : h("p.loading", "Loading…");

export const hindrance = (why) =>
  why &&
  notice("stopped", "lock", h("p", h("b", "Read only. "), prose(why.reason)), why.changes.length > 0 && h("ul", why.changes.map((one) => h("li", prose(one)))));

// It is never `disabled`, which would take the focus away.
export const button = (name, label, onclick, { isOff, ...more } = {}) =>
  h(`button.button${name}`, { type: "button", "aria-disabled": isOff ? "true" : null, onclick: isOff ? null : onclick, ...more }, label);

export function pager(start, size, length, turn) {
  return (
    length > size &&
    h("nav.pager", { "aria-label": "Pages" },
      h("span.muted", `${number(start + 1)} to ${number(Math.min(start + size, length))} of ${number(length)}`),
      button("", "Previous", () => turn(Math.max(start - size, 0)), { isOff: !start }),
      button("", "Next", () => turn(start + size), { isOff: start + size >= length }))
  );
}

export const stepLine = (step, choose) =>
  h("button.step-line", { type: "button", key: step.id, onclick: () => choose(step.id) },
    kindOf(step), h("span.name", step.label), flagsOf(step), h("span.muted.end", duration(step.seconds)), mark(step.status));
