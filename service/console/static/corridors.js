// Lists the streets that a direction shares with other routes, and the bunches and gaps on them.

import { html, setText, syncChildren } from "./dom.js";
import { minutes, routeBus, routeList } from "./words.js";

export function drawCorridors(list, { corridors, stops }) {
  const create = () => {
    const item = html("li");
    item.append(html("strong"), html("ul"));
    return item;
  };
  const update = (item, { rungs, routes, buses }) => {
    const [from, to] = rungs.map((rung) => stops[rung].name);
    setText(item.firstChild, `Shared with ${routeList(routes)}, from ${from} to ${to}`);
    const uneven = buses.filter(({ spacing }) => ["bunched", "gapped"].includes(spacing));
    syncChildren(
      item.lastChild,
      uneven,
      (bus) => bus.vehicle_id,
      () => html("li"),
      drawBus,
    );
  };
  const busy = corridors.filter(({ buses }) => buses.length > 0);
  syncChildren(list, busy, ({ rungs }) => String(rungs), create, update);
}

function drawBus(item, bus) {
  const word = bus.spacing === "bunched" ? "Bunched" : "Gap";
  const [own, leader] = [
    routeBus(bus.route_name, bus.vehicle_id),
    routeBus(bus.leader_route_name, bus.leader_id),
  ];
  const plan = minutes(bus.target_s);
  setText(item, `${word}: ${own} is ${minutes(bus.headway_s)} behind ${leader}, plan ${plan}`);
  item.className = bus.spacing;
}
