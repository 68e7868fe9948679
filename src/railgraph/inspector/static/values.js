// Shows a value, which comes as text and stays text. A long one is shown a piece at a time.
import { h, redraw } from "./dom.js";
import { number } from "./format.js";
import { icon } from "./icons.js";
import { button } from "./parts.js";

const PIECE = 50_000;
const MOST_COLOURED = 20_000;
const TOKEN = /("(?:[^"\\\n]|\\.)*"?)(:?)|(-?\d[\d.eE+-]*|true|false|null)/g;
const unfolded = new Map(); // by a value's `rest`
let copied = null;

addEventListener("hashchange", () => unfolded.clear());

function coloured(text) {
  const pieces = [];
  let end = 0;
  for (const found of text.matchAll(TOKEN)) {
    const [whole, string, colon, atom] = found;
    pieces.push(text.slice(end, found.index), h(`span.${atom ? "atom" : colon ? "key" : "string"}`, atom ?? string), colon);
    end = found.index + whole.length;
  }
  return [pieces, text.slice(end)];
}

export function shown(value, feed) {
  const state = unfolded.get(value.rest) ?? { text: value.text };
  const withWhole = (work) => async () => {
    try {
      await work(await feed.whole(value));
    } catch (error) {
      unfolded.set(value.rest, { ...state, error: error.message });
    }
    redraw();
  };
  const more = (whole) => unfolded.set(value.rest, { text: whole.slice(0, state.text.length + PIECE), isAll: whole.length <= state.text.length + PIECE });
  async function copy(whole) {
    await navigator.clipboard.writeText(whole);
    copied = value;
    setTimeout(() => ((copied = null), redraw()), 1200);
  }
  function save(whole) {
    const href = URL.createObjectURL(new Blob([whole]));
    Object.assign(document.createElement("a"), { href, download: value.is_json ? "value.json" : "value.txt" }).click();
    URL.revokeObjectURL(href);
  }
  const { text } = state;
  return h("div.value",
    h("pre", { class: value.is_json ? "json" : "text" },
      value.is_json && text.length < MOST_COLOURED ? coloured(text) : text || h("i.muted", "an empty text")),
    button(".copy", icon(copied === value ? "ok" : "copy"), withWhole(copy), { "aria-label": "Copy", title: "Copy" }),
    value.rest && h("div.rest",
      h("span.muted", state.error ?? `${state.isAll ? "" : `${number(text.length)} of `}${number(value.length)} characters`),
      button(".small", "Show more", withWhole(more), { isOff: state.isAll }),
      button(".small", "Save", withWhole(save))));
}

const isShort = ({ name, value }) => name.length < 17 && value.length < 25 && !value.text.includes("\n");

export const named = (values, feed) =>
  values.map((one) => h("div.named", { key: one.name, class: isShort(one) && "short" }, h("div.label", one.name), shown(one.value, feed)));

export const folded = (values, feed) =>
  values.map((one) => h("details.fold", { key: one.name }, h("summary", icon("fold"), one.name), shown(one.value, feed)));
