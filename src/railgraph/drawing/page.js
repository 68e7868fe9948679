// Pans and zooms the drawing, and shows the details of the box that is chosen.
"use strict";
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
const svg = main.querySelector("svg");
const boxes = [...svg.querySelectorAll("[data-key]")];
const edges = [...svg.querySelectorAll(".rg-edge")];
const sections = [...byId("details").children]; // in the order of the boxes
const [left, top_, width, height] = svg.getAttribute("viewBox").split(" ").map(Number);
const READABLE = 0.7;
const view = { x: 0, y: 0, scale: 1 }; // the point of the drawing that is in the middle

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const fitting = () => Math.min(main.clientWidth / width, main.clientHeight / height, 1.25);

function show() {
  view.x = clamp(view.x, left, left + width);
  view.y = clamp(view.y, top_, top_ + height);
  const w = main.clientWidth / view.scale;
  const h = main.clientHeight / view.scale;
  svg.setAttribute("viewBox", `${view.x - w / 2} ${view.y - h / 2} ${w} ${h}`);
  byId("scale").textContent = `${Math.round(view.scale * 100)}%`;
}

function fit() {
  Object.assign(view, { x: left + width / 2, y: top_ + height / 2, scale: fitting() || 1 });
  show();
}

function pan(dx, dy) {
  view.x += dx / view.scale;
  view.y += dy / view.scale;
  show();
}

// The point under the pointer stays where it is.
function zoom(factor, at) {
  const area = main.getBoundingClientRect();
  const dx = at ? at.clientX - area.left - area.width / 2 : 0;
  const dy = at ? at.clientY - area.top - area.height / 2 : 0;
  const scale = clamp(view.scale * factor, Math.min(fitting(), 0.25), 4);
  const by = scale / view.scale - 1;
  view.scale = scale;
  pan(dx * by, dy * by);
}

function reveal(box) {
  const area = main.getBoundingClientRect();
  const own = box.getBoundingClientRect();
  const over = (start, end) => Math.min(start - 24, Math.max(end + 24, 0));
  pan(
    over(own.left - area.left, own.right - area.right),
    over(own.top - area.top, own.bottom - area.bottom),
  );
}

function select(box) {
  const place = boxes.indexOf(box);
  const links = box ? [...sections[place].querySelectorAll("[data-box]")] : [];
  const near = new Set(links.map((link) => boxes[link.dataset.box]));
  const keys = box ? [box.dataset.key, box.dataset.frame].filter(Boolean) : [];
  const area = box?.getBoundingClientRect();
  const isInside = (one) => {
    const own = one.getBoundingClientRect();
    const across = own.left >= area.left && own.right <= area.right;
    return across && own.top >= area.top && own.bottom <= area.bottom;
  };
  const held = box?.matches(".rg-group") ? [...boxes, ...edges].filter(isInside) : [];
  sections.forEach((section, at) => (section.hidden = at !== place));
  main.classList.toggle("selecting", place >= 0);
  for (const one of boxes) {
    one.classList.toggle("selected", one === box);
    one.classList.toggle("near", one === box || near.has(one));
  }
  for (const edge of edges) {
    edge.classList.toggle("near", keys.includes(edge.dataset.from) || keys.includes(edge.dataset.to));
  }
  for (const one of [...boxes, ...edges]) one.classList.toggle("held", held.includes(one));
}

// Pointers: one drags, two pinch, and one that has not moved chooses.
const pointers = new Map();
let travelled = 0;
main.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  if (!pointers.size) travelled = 0;
  pointers.set(event.pointerId, event);
});
addEventListener("pointermove", (event) => {
  const last = pointers.get(event.pointerId);
  if (!last) return;
  const other = [...pointers.values()].find((one) => one !== last);
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  pointers.set(event.pointerId, event);
  travelled += apart(event, last);
  if (other) zoom(apart(event, other) / (apart(last, other) || 1), other);
  else pan(last.clientX - event.clientX, last.clientY - event.clientY);
});
for (const kind of ["pointerup", "pointercancel"]) {
  addEventListener(kind, (event) => pointers.delete(event.pointerId));
}
main.addEventListener("click", (event) => {
  if (travelled < 5) select(event.target.closest("[data-key]"));
});
main.addEventListener("wheel", (event) => {
  event.preventDefault();
  const unit = event.deltaMode ? 16 : 1;
  if (event.ctrlKey || event.metaKey) zoom(Math.exp(-clamp(event.deltaY * unit, -25, 25) / 100), event);
  else pan(event.deltaX * unit, event.deltaY * unit);
}, { passive: false });

for (const box of boxes) {
  box.tabIndex = 0;
  box.setAttribute("role", "button");
}
main.addEventListener("focusin", ({ target }) => {
  if (pointers.size || !boxes.includes(target)) return;
  select(target);
  reveal(target);
});
byId("details").addEventListener("click", (event) => boxes[event.target.dataset.box]?.focus());

const actions = {
  "+": () => zoom(1.25),
  "=": () => zoom(1.25),
  "-": () => zoom(0.8),
  0: fit,
  Escape: () => select(null),
  ArrowLeft: () => pan(-80, 0),
  ArrowRight: () => pan(80, 0),
  ArrowUp: () => pan(0, -80),
  ArrowDown: () => pan(0, 80),
};
addEventListener("keydown", (event) => {
  const scrolls = event.key.startsWith("Arrow") && event.target.closest("aside");
  const chooses = ["Enter", " "].includes(event.key) && boxes.includes(event.target);
  const action = chooses ? () => select(event.target) : actions[event.key];
  if (!action || scrolls || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
byId("in").addEventListener("click", actions["+"]);
byId("out").addEventListener("click", actions["-"]);
byId("fit").addEventListener("click", fit);

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches);
const nameTheme = () => (byId("theme").textContent = isDark() ? "Light" : "Dark");
prefersDark.addEventListener("change", nameTheme);
byId("theme").addEventListener("click", () => {
  root.dataset.theme = isDark() ? "light" : "dark";
  nameTheme();
});
nameTheme();

// A drawing that is too large to read when it is fitted opens at its first box.
fit();
if (view.scale < READABLE) {
  view.scale = clamp(main.clientWidth / width, READABLE, 1);
  view.y = top_ + Math.min(height, main.clientHeight / view.scale) / 2;
  show();
  reveal(boxes[0]);
}
new ResizeObserver(show).observe(main);
