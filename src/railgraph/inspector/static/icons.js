// The small pictures, as paths in a square of 12. Each status has a shape of its own.
import { h } from "./dom.js";

const PATHS = {
  ok: "M2.2 6.4 4.9 9l4.9-5.6",
  running: "M6 1.5A4.5 4.5 0 1 1 1.5 6",
  queued: "M6 1.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M6 3.6V6l1.6 1",
  cancelled: "M3 3h6v6H3Z",
  paused: "M4.2 2.5v7M7.8 2.5v7",
  failed: "M2.8 2.8l6.4 6.4M9.2 2.8 2.8 9.2",
  rejected: "M6 1.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M2.9 2.9l6.2 6.2",
  interrupted: "M7 1.2 3 6.6h3l-1 4.2 4-5.4H6Z",
  stopped: "M3 3h6v6H3Z",
  skipped: "M2.5 3l3 3-3 3M6.5 3l3 3-3 3",
  node: "M3.5 2.5h5a1.5 1.5 0 0 1 1.5 1.5v4a1.5 1.5 0 0 1-1.5 1.5h-5A1.5 1.5 0 0 1 2 8V4a1.5 1.5 0 0 1 1.5-1.5",
  part: "M6 4a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  code: "M4 2.8 1 6l3 3.2M8 2.8 11 6 8 9.2",
  model: "M6 1C6.5 4 8 5.5 11 6 8 6.5 6.5 8 6 11 5.5 8 4 6.5 1 6 4 5.5 5.5 4 6 1Z",
  agent: "M3 3.6h6a2 2 0 0 1 2 2V9a2 2 0 0 1-2 2H3a2 2 0 0 1-2-2V5.6a2 2 0 0 1 2-2ZM6 1v2.6M4.2 6.6v1.2M7.8 6.6v1.2",
  tool: "M1.4 10.6 6 6M10.8 4.2A3 3 0 1 1 7.8 1.2v3Z",
  loop: "M6 1v10M6 4C6 7 1.6 6 1.6 11M6 4c0 3 4.4 2 4.4 7",
  fork: "M3.5 1.5v9M3.5 8c0-3 5-1.5 5-6.5",
  fold: "M4.5 2.5 8 6 4.5 9.5",
  copy: "M4 4h6.5v6.5H4ZM8 4V1.5H1.5V8H4",
  lock: "M2.5 5.5h7v5h-7ZM4 5.5V3.5a2 2 0 0 1 4 0v2",
  warning: "M6 1.3 11 10.3H1ZM6 5v2.2M6 8.8v.1",
  theme: "M6 1.5a4.5 4.5 0 1 0 4.5 5A3.6 3.6 0 0 1 6 1.5",
  inbox: "M1 6.5 2.8 2h6.4L11 6.5V10H1ZM1 6.5h3l.7 1.3h2.6L8 6.5h3",
  runs: "M1.5 2.5h6M3.5 6h7M2.5 9.5h4",
  close: "M3 3l6 6M9 3 3 9",
  play: "M3.5 2v8l6-4Z",
};
const ALIKE = { completed: "ok", committed: "ok", approved: "ok", held: "paused", edited: "ok" };

export const toneOf = (status) => ALIKE[status] ?? status;
export const pathOf = (name) => PATHS[toneOf(name)];

export const icon = (name) =>
  h("svg.icon", { class: `icon-${toneOf(name)}`, viewBox: "0 0 12 12", "aria-hidden": "true" }, h("path", { d: pathOf(name) }));
