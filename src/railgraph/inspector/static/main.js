// The frame around every view: navigation, the theme, the keys, and the way in.
import { Feed, keepToken, link, poll, refresh } from "./api.js";
import { compareView } from "./compare.js";
import { focusOn, h, mount, redraw } from "./dom.js";
import { form, news } from "./forms.js";
import { icon } from "./icons.js";
import { inboxView } from "./inbox.js";
import { listView } from "./list.js";
import { button, empty, notice, prose } from "./parts.js";
import { route, runHref } from "./routes.js";
import { runView } from "./run.js";

const THEME = "railgraph theme";
const root = document.documentElement;
const about = new Feed("about");
let current = null;

function viewFor(parts) {
  const [name] = parts;
  if (name === "inbox") return inboxView;
  if (name === "compare" && parts.length === 3) return compareView;
  return name === "runs" && parts.length > 1 ? runView : listView;
}

function navigate() {
  const { parts } = route();
  const key = JSON.stringify(parts);
  if (key === current?.key) {
    (current.view.load ?? refresh)();
    return redraw();
  }
  const [leave, isFirst] = [new AbortController(), !current];
  current?.leave.abort();
  current = { key, leave, view: viewFor(parts)(parts, leave.signal, about) };
  redraw();
  if (!isFirst) focusOn("main");
}

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME, (root.dataset.theme = isDark ? "light" : "dark"));
}

function locked() {
  const enter = () => (keepToken(document.getElementById("token").value), refresh());
  return empty("lock", "This page needs the inspector's token",
    prose("Open the link that `railgraph ui` printed, or paste it here. Each start has a new one."),
    form(".bar", enter,
      h("input", { id: "token", type: "password", autocomplete: "off", "aria-label": "The link or its token", placeholder: "The link or its token" }),
      button(".primary", "Open", null, { type: "submit" })));
}

function page() {
  const { waiting = 0, has_more: hasMore, db } = about.data ?? {};
  const isInbox = route().parts[0] === "inbox";
  document.title = `${current.view.title} · railgraph`;
  return [
    h("button.skip", { type: "button", onclick: () => focusOn("main") }, "Skip to the content"),
    h("header.top-bar",
      h("a.brand", { href: "#/", "aria-label": "railgraph" }, h("img", { src: "/static/icon.svg", alt: "" }), h("span", "railgraph")),
      h("nav", { "aria-label": "Views" },
        h("a", { href: "#/", "aria-current": !isInbox && "page" }, "Runs"),
        h("a", { href: "#/inbox", "aria-current": isInbox && "page" }, "Inbox", waiting > 0 && h("span.count", `${waiting}${hasMore ? "+" : ""}`))),
      h("code.db.end", { title: "The run database" }, db),
      button(".bare", icon("theme"), switchTheme, { "aria-label": "Switch between light and dark", title: "Light or dark" })),
    link.state === "down" && h("div.down", { role: "alert" }, notice("failed", "warning", prose("The inspector does not answer, so this page may be out of date. Is `railgraph ui` still running?"))),
    about.error?.status >= 500 && h("div.down", { role: "alert" }, notice("failed", "warning", about.error.message)),
    h("main", { id: "main", tabindex: -1, key: current.key }, link.state === "locked" ? locked() : current.view.draw()),
    h("div.news", { role: "status" }, news.text && h("p", icon("ok"), news.text, route().parts[1] !== news.run && h("a", { href: runHref(news.run) }, "Show the run"))),
  ];
}

function moveAmongRows(by) {
  const rows = [...document.querySelectorAll("[data-row]")];
  rows[Math.max(rows.indexOf(document.activeElement) + by, 0)]?.focus();
}

addEventListener("keydown", (event) => {
  if (event.target.closest("form, input:not([type=checkbox]), select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const isInRows = event.target.matches("[data-row]");
  const action = {
    "/": () => focusOn("find"),
    j: () => moveAmongRows(1),
    k: () => moveAmongRows(-1),
    ArrowDown: isInRows && (() => moveAmongRows(1)),
    ArrowUp: isInRows && (() => moveAmongRows(-1)),
    Escape: current.view.escape,
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("hashchange", navigate);

if (localStorage.getItem(THEME)) root.dataset.theme = localStorage.getItem(THEME);
poll((round) => about.want({}, round), () => 3000);
navigate();
mount(page);
