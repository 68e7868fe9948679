// The addresses of the views, which are all in the fragment.
import { queryOf } from "./api.js";

export function href(parts, params = {}) {
  const query = queryOf(params);
  return `#/${parts.map(encodeURIComponent).join("/")}${query && "?"}${query}`;
}

export const runHref = (id, params) => href(["runs", id], params);
export const compareHref = (left, right) => href(["compare", left, right]);

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function route() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split(/\?(.*)/s);
  return { parts: path.split("/").filter(Boolean).map(decoded), params: Object.fromEntries(new URLSearchParams(query)) };
}

// For a change within a view, which the back button need not retrace.
export function adjust(params) {
  const at = route();
  history.replaceState(null, "", href(at.parts, { ...at.params, ...params }));
  dispatchEvent(new Event("hashchange"));
}
