// A run's drawing, on which each box shows its state.
import { h, patch } from "./dom.js";
import { duration, number } from "./format.js";
import { pathOf } from "./icons.js";
import { button, empty, pending, prose } from "./parts.js";
import { viewportOf } from "./viewport.js";

function captionOf({ times, parts, flags, seconds }) {
  if (times > 1) return `${number(times)} times`;
  const kept = flags.find((one) => one === "edited" || one === "reused");
  return kept ?? (parts > 1 ? `${number(parts)} in ` : "") + duration(seconds);
}

function isInSight(box, area) {
  const [own, all] = [box, area].map((one) => one.getBoundingClientRect());
  return own.left >= all.left && own.right <= all.right && own.top >= all.top && own.bottom <= all.bottom - 40;
}

export function graphOf(feed, choose, signal) {
  let drawn = null;

  // This is the only markup that the page takes from anywhere. The inspector has drawn and escaped it.
  function place(area) {
    const svg = new DOMParser().parseFromString(feed.data.svg, "image/svg+xml").documentElement;
    area.replaceChildren(svg);
    drawn?.leave.abort();
    const leave = new AbortController();
    const options = { onScale() {}, onChoose: chosen, readable: 0.6, signal: AbortSignal.any([signal, leave.signal]) };
    const boxes = [...svg.querySelectorAll(".rg-step[data-key]")];
    for (const box of boxes) box.append(document.createElementNS(svg.namespaceURI, "g"));
    drawn = { area, boxes, leave, viewport: viewportOf(area, svg, options) };
  }

  function chosen(box) {
    if (box?.dataset.step) choose(box.dataset.step);
  }

  function paint(area, states, key) {
    if (drawn?.area !== area) place(area);
    for (const box of drawn.boxes) {
      const state = states.get(box.dataset.key);
      const said = state && captionOf(state);
      Object.assign(box.dataset, { state: state?.status ?? "none", step: state?.id ?? "" });
      box.classList.toggle("chosen", box.dataset.key === key);
      box.setAttribute("tabindex", state ? 0 : -1);
      box.setAttribute("role", "button");
      box.setAttribute("aria-label", `${box.dataset.key}: ${state?.status ?? "not reached"}`);
      patch(box.lastChild, [
        state && h("g.state", { class: `is-${state.status}`, transform: "translate(8 -11)" },
          h("rect", { width: 25 + said.length * 5.3, height: 16, rx: 8 }),
          h("path", { d: pathOf(state.status), transform: "translate(5 3) scale(.84)" }),
          h("text", { x: 18, y: 11.5 }, said)),
      ]);
    }
    if (key !== drawn.key && !drawn.viewport.isHeld()) {
      const box = drawn.boxes.find((one) => one.dataset.key === key && !one.matches(".rg-group"));
      if (box && !isInSight(box, area)) drawn.viewport.reveal(box, Math.min(area.clientWidth, area.clientHeight) / 4);
    }
    drawn.key = key;
  }

  function onkeydown(event) {
    const action = ["Enter", " "].includes(event.key) ? () => chosen(event.target) : drawn.viewport.keys[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  const onkeyup = (event) => void (event.key === "Tab" && drawn.boxes.includes(event.target) && drawn.viewport.reveal(event.target));
  const zoom = (label, name, key) => button(".small", label, () => drawn.viewport.keys[key](), { "aria-label": name, title: name });

  // `layout` names the room that it has. In another, it is fitted afresh.
  return (run, key, layout) => {
    if (!feed.data) return h("div.graph", pending(feed));
    if (!feed.data.svg) return h("div.graph", empty("node", "No graph", prose(feed.data.problem)));
    const states = new Map(run.boxes.map((one) => [one.key, one]));
    return h("div.graph",
      h("div.canvas", { key: layout, onkeydown, onkeyup, onplaced: (area) => queueMicrotask(() => area.isConnected && paint(area, states, key)) }),
      h("div.zoom", zoom("−", "Zoom out", "-"), zoom("+", "Zoom in", "+"), zoom("Fit", "Fit the graph", "0")));
  };
}
