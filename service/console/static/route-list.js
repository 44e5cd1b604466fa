// The list of routes, with each one's regularity and standing commands.

import { address } from "./api.js";
import { fromTemplate, setText, syncChildren } from "./dom.js";
import { count, labelledBus, routeTitle } from "./words.js";

/** Each grade holds for a headway CV below its bound. */
const GRADES = [
  [0.3, "regular", "good"],
  [0.5, "uneven", "gapped"],
  [Infinity, "irregular", "bunched"],
];

export const titleOf = (route) => routeTitle(route.name || route.route_id);

export function routeState(route) {
  if (route.paused) return ["Paused", "paused"];
  if (route.pilot_arm === "off") return ["Pilot: shadow day", "shadow"];
  if (route.shadow) return ["Shadow", "shadow"];
  if (route.too_few_report) return [route.hold_share ? "Too few report" : "No reports", "paused"];
  return [route.pilot_arm === "on" ? "Pilot: advised day" : "", "good"];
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
  const current = () => list.querySelector("[aria-current=true]");
  const before = current();
  syncChildren(list, routes, (route) => route.route_id, create, update);
  const box = list.parentElement;
  const top = current()?.offsetTop - box.scrollTop;
  if (current() !== before && (top < 0 || top > box.clientHeight - 40)) box.scrollTop += top;
}

/** `found` is the service's answer to a search for buses, or null. */
export function drawFoundBuses(list, found, routeName) {
  const create = ({ vehicle_id: vehicleId }) => {
    const item = fromTemplate("found-bus");
    item.firstElementChild.dataset.opens = vehicleId;
    return item;
  };
  const update = (item, bus) => {
    setText(item.querySelector(".name"), labelledBus(bus));
    setText(item.querySelector(".state"), bus.out_of_service ? "Out of service" : "");
    setText(item.querySelector(".buses"), bus.route_id === null ? "" : routeName(bus.route_id));
  };
  syncChildren(list, found?.vehicles ?? [], (bus) => bus.vehicle_id, create, update);
}

function drawRoute(item, route, chosen) {
  const part = (selector) => item.querySelector(selector);
  part("a").ariaCurrent = String(chosen);
  setText(part(".name"), titleOf(route));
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
