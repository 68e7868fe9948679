// Describes elements, and brings the page into line with a description.
// An element that stays is kept, with its focus, its scroll and what was typed. Text is only ever text.
const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);
const described = new WeakMap();

// `name` is a tag with classes, as in "a.button". The properties may be left out.
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  const hasProps = rest[0]?.constructor === Object && !("tag" in rest[0]);
  const { key, ...props } = hasProps ? rest.shift() : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { tag, key: key == null ? name : `${tag} ${key}`, props, children: rest };
}

export function patch(parent, children) {
  const wanted = children.flat(Infinity).filter((one) => one || one === 0);
  const spare = new Map();
  for (const node of parent.childNodes) {
    const key = described.get(node)?.key ?? "#text";
    if (!spare.has(key)) spare.set(key, []);
    spare.get(key).push(node);
  }
  const nodes = wanted.map((one) => spare.get(one.key ?? "#text")?.shift() ?? made(one, parent));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, place) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    update(node, wanted[place]);
  });
}

function made(one, parent) {
  if (!one.tag) return document.createTextNode("");
  const isDrawn = one.tag === "svg" || parent.namespaceURI === SVG;
  return isDrawn ? document.createElementNS(SVG, one.tag) : document.createElement(one.tag);
}

// An element with `onplaced` has children of its own, and is called with itself each time.
function update(node, one) {
  if (!one.tag) {
    if (node.data !== String(one)) node.data = one;
    return;
  }
  const before = described.get(node)?.props ?? {};
  described.set(node, one);
  if (!one.props.onplaced) patch(node, one.children);
  for (const name of Object.keys({ ...before, ...one.props })) {
    const value = one.props[name];
    if (name.startsWith("on")) node[name] = value;
    else if (PROPERTIES.has(name)) node[name] === value || (node[name] = value ?? "");
    else if (name === "style") Object.entries(value ?? {}).forEach((rule) => node.style.setProperty(...rule));
    else if (value === before[name]) continue;
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  one.props.onplaced?.(node);
}

let describe = () => [];
export const redraw = () => patch(document.getElementById("app"), [describe()]);

export function mount(page) {
  describe = page;
  redraw();
}

// An event's handler that changes something, after which the page is drawn again.
export const change = (work) => (event) => {
  work(event);
  redraw();
};

export const focusOn = (id) => document.getElementById(id)?.focus();
