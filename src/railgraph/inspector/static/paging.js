// Pages through runs by where the last page ended, so that new runs shift nothing.
import { h } from "./dom.js";
import { button } from "./parts.js";
import { adjust, route } from "./routes.js";

export const FIRST = { after_time: null, after_id: null };

export function olderAndNewest(data) {
  const [last, isLater] = [data.runs.at(-1), route().params.after_time];
  const turn = (params) => () => {
    history.pushState(null, "", location.hash);
    adjust(params);
    document.getElementById("main").scrollTo(0, 0);
  };
  return (
    (data.has_more || isLater) &&
    h("nav.pager", { "aria-label": "Pages" },
      button("", "Newest", turn(FIRST), { isOff: !isLater }),
      button("", "Older", turn({ after_time: last?.created, after_id: last?.id }), { isOff: !data.has_more }))
  );
}
