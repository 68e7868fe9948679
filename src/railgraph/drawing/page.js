// Shows the details of the box that is chosen.
const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");
const svg = main.querySelector("svg");
const boxes = [...svg.querySelectorAll("[data-key]")];
const edges = [...svg.querySelectorAll(".rg-edge")];
const sections = [...byId("details").children]; // in the order of the boxes
const onScale = (scale) => (byId("scale").textContent = `${Math.round(scale * 100)}%`);
const viewport = viewportOf(main, svg, { onScale, onChoose: select });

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

for (const box of boxes) {
  box.tabIndex = 0;
  box.setAttribute("role", "button");
}
main.addEventListener("focusin", ({ target }) => {
  if (viewport.isHeld() || !boxes.includes(target)) return;
  select(target);
  viewport.reveal(target);
});
byId("details").addEventListener("click", (event) => boxes[event.target.dataset.box]?.focus());

const actions = { ...viewport.keys, Escape: () => select(null) };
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
byId("fit").addEventListener("click", actions[0]);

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
