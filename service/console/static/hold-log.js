// Remembers the holds seen on the open route, since the service gives only the current ones.

import { html, setText, syncChildren } from "./dom.js";
import { duration, explain, isHold } from "./words.js";

const KEPT = 500;
const LISTED = 8;

export class HoldLog {
  #holds = new Map();

  note(ladder) {
    ladder.directions.forEach(({ buses, stops }, direction) => {
      for (const { vehicle_id, trip_id, rung, decision } of buses) {
        if (decision?.status !== "advised" || decision.provisional) continue;
        const key = JSON.stringify([vehicle_id, trip_id, decision.stop_sequence]);
        const departMs = Date.parse(decision.depart_at);
        const hold = { key, vehicle_id, direction, stop: stops[rung], rung, decision, departMs };
        if (isHold(decision.hold_s)) this.#holds.set(key, hold);
        else this.#holds.delete(key);
      }
    });
    for (const key of [...this.#holds.keys()].slice(0, -KEPT)) this.#holds.delete(key);
  }

  inDirection(direction) {
    return [...this.#holds.values()].filter((hold) => hold.direction === direction);
  }

  draw(list, clock) {
    const latest = [...this.#holds.values()].sort((a, b) => b.departMs - a.departMs);
    list.parentElement.hidden = latest.length === 0;
    const create = () => {
      const item = html("li");
      item.append(html("strong"), html("span"));
      return item;
    };
    const update = (item, { vehicle_id, stop, decision, departMs }) => {
      const time = clock.face(departMs).slice(0, 5);
      setText(item.firstChild, `${time} · ${vehicle_id} · ${duration(decision.hold_s)}`);
      setText(item.lastChild, stop.name);
      item.title = explain(decision);
    };
    syncChildren(list, latest.slice(0, LISTED), (hold) => hold.key, create, update);
  }
}
