// Pans and zooms a drawing within `main`, until `signal` is aborted.
function viewportOf(main, svg, { onScale, onChoose, signal, readable = 0.7 }) {
  const [left, top, width, height] = svg.getAttribute("viewBox").split(" ").map(Number);
  const view = { x: 0, y: 0, scale: 1 }; // the point of the drawing that is in the middle

  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
  const fitting = () => Math.min(main.clientWidth / width, main.clientHeight / height, 1.25);

  function show() {
    view.x = clamp(view.x, left, left + width);
    view.y = clamp(view.y, top, top + height);
    const w = main.clientWidth / view.scale;
    const h = main.clientHeight / view.scale;
    svg.setAttribute("viewBox", `${view.x - w / 2} ${view.y - h / 2} ${w} ${h}`);
    onScale(view.scale);
  }

  function fit() {
    Object.assign(view, { x: left + width / 2, y: top + height / 2, scale: fitting() || 1 });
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

  function reveal(box, margin = 24) {
    const area = main.getBoundingClientRect();
    const own = box.getBoundingClientRect();
    const over = (start, end) => Math.min(start - margin, Math.max(end + margin, 0));
    pan(
      over(own.left - area.left, own.right - area.right),
      over(own.top - area.top, own.bottom - area.bottom),
    );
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
  }, { signal });
  for (const kind of ["pointerup", "pointercancel"]) {
    addEventListener(kind, (event) => pointers.delete(event.pointerId), { signal });
  }
  main.addEventListener("click", (event) => {
    if (travelled < 5) onChoose(event.target.closest("[data-key]"));
  });
  main.addEventListener("wheel", (event) => {
    event.preventDefault();
    const unit = event.deltaMode ? 16 : 1;
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(-clamp(event.deltaY * unit, -25, 25) / 100), event);
    else pan(event.deltaX * unit, event.deltaY * unit);
  }, { passive: false });

  const keys = {
    "+": () => zoom(1.25),
    "=": () => zoom(1.25),
    "-": () => zoom(0.8),
    0: fit,
    ArrowLeft: () => pan(-80, 0),
    ArrowRight: () => pan(80, 0),
    ArrowUp: () => pan(0, -80),
    ArrowDown: () => pan(0, 80),
  };

  // A drawing that is too large to read when it is fitted opens at its first box.
  function open() {
    fit();
    if (view.scale < readable) {
      view.scale = clamp(main.clientWidth / width, readable, 1);
      view.y = top + Math.min(height, main.clientHeight / view.scale) / 2;
      show();
      reveal(svg.querySelector("[data-key]"));
    }
  }
  open();
  new ResizeObserver(() => main.clientWidth && show()).observe(main);
  return { open, reveal, keys, isHeld: () => pointers.size > 0 };
}
