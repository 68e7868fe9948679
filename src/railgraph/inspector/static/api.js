// Talks to the inspector, and keeps what a view shows up to date.
import { redraw } from "./dom.js";

// Unlike a cookie, this storage belongs to one port, and another tab has it too.
const TOKEN = "railgraph token";
export const link = { state: "up", skew: 0 }; // or "down", or "locked"
export const now = () => Date.now() / 1000 + link.skew;

export function keepToken(text) {
  localStorage.setItem(TOKEN, text.match(/(?:token=)([\w-]+)/)?.[1] ?? text.replace(/[^\w-]/g, ""));
}

if (new URLSearchParams(location.search).has("token")) {
  keepToken(location.search);
  history.replaceState(null, "", `/${location.hash}`);
}

export const queryOf = (params) =>
  String(new URLSearchParams(Object.entries(params).filter(([, held]) => held || held === 0)));

async function call(path, options) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(TOKEN)}`, "Content-Type": "application/json" };
  let response;
  try {
    response = await fetch(`/api/${path}`, { ...options, headers });
  } catch {
    link.state = "down";
    throw new Error("The inspector does not answer. Is `railgraph ui` still running?");
  }
  link.state = response.status === 401 ? "locked" : "up";
  const data = await response.json().catch(() => ({ error: "The inspector failed; its terminal says why." }));
  if (data.error) throw Object.assign(new Error(data.error), data, { status: response.status });
  if (data.now) link.skew = data.now - Date.now() / 1000;
  return data;
}

export const get = (name, params = {}) => call(`${name}?${queryOf(params)}`);
export const post = (name, body) => call(name, { method: "POST", body: JSON.stringify(body) });

// The frame tells of these failures. After any other, the last data would pass for the present.
const ANNOUNCED = [undefined, 401, 503];

// One thing that is read. It keeps its last data while the next is on its way.
export class Feed {
  #asked = null;
  #turn = 0;
  #loading = null;
  data = null;
  error = null;

  constructor(name) {
    this.name = name;
  }

  // It is read again if the parameters or the `version` differ from the last time.
  want(params = {}, version = null) {
    const asked = JSON.stringify([params, version]);
    if (asked !== this.#asked) {
      this.#asked = asked;
      this.#loading = this.#load(params);
    }
    return this.#loading;
  }

  async #load(params) {
    const turn = ++this.#turn;
    const ending = await get(this.name, params).then(
      (data) => ({ data, params, error: null }),
      (error) => ({ error, ...(!ANNOUNCED.includes(error.status) && { data: null }) }),
    );
    if (turn !== this.#turn) return;
    if (ending.error) this.#asked = null;
    Object.assign(this, ending);
    redraw();
  }

  async whole(value) {
    return value.rest ? (await get(this.name, { ...this.params, value: value.rest })).text : value.text;
  }
}

// Calls `work` again and again, while the tab is visible. A slow reply makes it ask less often.
export function poll(work, pause, signal) {
  let timer;
  let rounds = 0;
  async function round() {
    clearTimeout(timer);
    const [own, began] = [++rounds, performance.now()];
    if (own === 1 || !document.hidden) await work(own).catch(reportError);
    if (own !== rounds || signal?.aborted) return;
    timer = setTimeout(round, Math.max(pause(), 2 * (performance.now() - began)));
  }
  signal?.addEventListener("abort", () => clearTimeout(timer));
  for (const name of ["visibilitychange", "railgraph:refresh"]) document.addEventListener(name, round, { signal });
  round();
}

export const refresh = () => document.dispatchEvent(new Event("railgraph:refresh"));
