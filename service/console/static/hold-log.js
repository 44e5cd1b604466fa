// The holds advised on a route in the last hour.

import { html, setText, syncChildren } from "./dom.js";
import { holdLength } from "./words.js";

const LISTED = 8;

export function holdsOf({ trails, stops }) {
  return trails.flatMap(({ vehicle_id: vehicleId, rungs, ago_s, hold_s, issued }) =>
    rungs
      .map((rung, n) => ({
        vehicleId,
        rung,
        stop: stops[rung].name,
        agoS: ago_s[n],
        holdS: hold_s[n],
        issued: issued[n],
      }))
      .filter(({ holdS }) => holdS > 0),
  );
}

export function drawHolds(list, ladder, clock) {
  const latest = ladder.directions.flatMap(holdsOf).sort((a, b) => a.agoS - b.agoS);
  list.parentElement.hidden = latest.length === 0;
  const create = () => {
    const item = html("li");
    item.append(html("strong"), html("span"));
    return item;
  };
  const update = (item, { vehicleId, stop, agoS, holdS, issued }) => {
    const time = clock.face(clock.nowMs - agoS * 1000).slice(0, 5);
    setText(
      item.firstChild,
      `${time} · ${vehicleId} · ${holdLength(holdS)}${issued ? "" : ", not issued"}`,
    );
    setText(item.lastChild, stop);
  };
  syncChildren(list, latest.slice(0, LISTED), (_, place) => place, create, update);
}
