// The list of routes, with each one's regularity and standing commands.

import { address } from "./api.js";
import { fromTemplate, setAttributes, setText, syncChildren } from "./dom.js";
import { count } from "./words.js";

/** Each grade holds for a headway CV below its bound. */
const GRADES = [
  [0.3, "regular", "good"],
  [0.5, "uneven", "gapped"],
  [Infinity, "irregular", "bunched"],
];

export const routeTitle = (route) => `Route ${route.name || route.route_id}`;

export function routeState(route) {
  if (route.paused) return ["Paused", "paused"];
  if (route.pilot_arm === "off") return ["Pilot: shadow day", "shadow"];
  if (route.pilot_arm === "on" && !route.shadow) return ["Pilot: advised day", "good"];
  return route.shadow ? ["Shadow", "shadow"] : ["", "good"];
}

export function drawRoutes(list, routes, chosenId, onChoose) {
  const create = ({ route_id }) => {
    const item = fromTemplate("route");
    const link = item.querySelector("a");
    link.href = address("console", { route: route_id });
    link.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      history.pushState(null, "", link.href);
      onChoose();
    });
    return item;
  };
  const update = (item, route) => drawRoute(item, route, route.route_id === chosenId);
  const wasEmpty = list.children.length === 0;
  syncChildren(list, routes, (route) => route.route_id, create, update);
  if (wasEmpty) list.scrollTop = list.querySelector("[aria-current=true]")?.offsetTop ?? 0;
}

function drawRoute(item, route, chosen) {
  const part = (selector) => item.querySelector(selector);
  setAttributes(part("a"), { "aria-current": chosen, title: routeTitle(route) });
  setText(part(".name"), routeTitle(route));
  const [state, tone] = routeState(route);
  setText(part(".state"), state);
  part(".state").className = `state chip ${tone}`;

  const tally = [count(route.buses, "bus", "buses")];
  if (route.bunched) tally.push(`${route.bunched} bunched`);
  if (route.gapped) tally.push(count(route.gapped, "gap", "gaps"));
  setText(part(".buses"), tally.join(" · "));

  const cv = route.headway_cv;
  part(".regularity").hidden = cv === null;
  if (cv === null) return;
  const [, grade, gradeTone] = GRADES.find(([bound]) => cv < bound);
  setText(part(".cv"), `CV ${cv.toFixed(2)}, ${grade}`);
  part(".meter").className = `meter ${gradeTone}`;
  part(".meter span").style.width = `${Math.min(cv, 1) * 100}%`;
}
