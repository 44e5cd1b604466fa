// The card beside each bus: its headway, its advice and the reason.

import { address } from "./api.js";
import { fromTemplate, setText, syncChildren } from "./dom.js";
import { duration, explain, isHold, minutes, waitName, whyAdjusted } from "./words.js";

export function busState(bus) {
  return bus.silent || bus.out_of_service ? "silent" : (bus.spacing ?? "even");
}

/** Seconds that a held bus has left to stand, boarding included. Null if it is not held here. */
export function holdLeftS({ decision }, clock) {
  const held = decision?.status === "advised" && !decision.provisional && isHold(decision.hold_s);
  return held ? clock.secondsUntil(decision.depart_at) : null;
}

/** Gives the cards' heights. If they pass `roomPx`, those with nothing to act on are shortened. */
export function drawCards(list, direction, clock, roomPx) {
  const create = ({ vehicle_id: vehicleId }) => {
    const card = fromTemplate("card");
    card.dataset.opens = vehicleId;
    setText(card.querySelector("a"), vehicleId);
    card.querySelector("a").href = address("driver", { vehicle: vehicleId });
    card.querySelector("button").ariaLabel = `More about bus ${vehicleId}`;
    return card;
  };
  const update = (card, bus) => {
    card.dataset.state = busState(bus);
    setChip(card, "headway", ...headway(bus));
    setChip(card, "action", ...action(bus, clock));
    setText(card.querySelector(".where"), place(bus, direction.stops[bus.rung].name));
    const why = card.querySelector(".why");
    setText(why, adviceNow(bus, clock));
    why.classList.toggle("quiet", isQuiet(bus));
  };
  syncChildren(list, direction.buses, (bus) => bus.vehicle_id, create, update);
  const heights = () => [...list.children].map((card) => card.offsetHeight);
  list.classList.remove("crowded");
  list.classList.toggle("crowded", sum(heights()) > roomPx);
  return heights();
}

/** Puts the cards' centres as near to the rising `wanted` ones as they can be. Gives them. */
export function placeCards(list, wanted, heights, heightPx) {
  const above = heights.map((_, n) => sum(heights.slice(0, n)));
  // Each card wants some room above it, and a run of cards that overlap shares its mean wish.
  const runs = [];
  wanted.forEach((y, n) => {
    let run = { total: y - heights[n] / 2 - above[n], size: 1 };
    while (runs.length && runs.at(-1).total / runs.at(-1).size > run.total / run.size) {
      const { total, size } = runs.pop();
      run = { total: total + run.total, size: size + run.size };
    }
    runs.push(run);
  });
  const spare = heightPx - sum(heights);
  return runs
    .flatMap(({ total, size }) => Array(size).fill(Math.min(Math.max(total / size, 0), spare)))
    .map((room, n) => {
      list.children[n].style.top = `${Math.round(room + above[n])}px`;
      return room + above[n] + heights[n] / 2;
    });
}

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export function adviceNow(bus, clock) {
  if (bus.silent) return "No advice until it reports again.";
  if (bus.out_of_service) return `Last reported ${duration(bus.reported_ago_s)} ago.`;
  return explain(bus, holdLeftS(bus, clock));
}

export function headway(bus) {
  if (bus.out_of_service) return [bus.cancelled ? "Trip cancelled" : "Out of service", "silent"];
  if (bus.silent) return [`Silent for ${duration(bus.reported_ago_s)}`, "silent"];
  if (bus.headway_s === null) {
    return [bus.decision?.leader_assumed ? "No bus heard ahead" : "No bus ahead", "even"];
  }
  const word = { bunched: "Bunched", gapped: "Gap" }[bus.spacing] ?? "Headway";
  return [`${word} ${minutes(bus.headway_s)}, plan ${minutes(bus.target_s)}`, busState(bus)];
}

function isQuiet({ decision, limited_by: limitedBy, shadow_hold_s: shadowHoldS }) {
  if (decision === null) return true;
  const guarded = whyAdjusted(decision, limitedBy) && decision.adjusted_by !== "min_hold";
  return !(isHold(decision.hold_s) || isHold(shadowHoldS) || guarded);
}

function place(bus, stop) {
  if (bus.silent || bus.out_of_service) return `last at ${stop}`;
  return `${bus.place > bus.rung ? "past" : "at"} ${stop}`;
}

function setChip(card, name, text, tone) {
  const chip = card.querySelector(`.${name}`);
  setText(chip, text);
  chip.className = `${name} chip ${tone}`;
}

function action(bus, clock) {
  if (bus.silent || bus.out_of_service) return ["", ""];
  const leftS = holdLeftS(bus, clock);
  if (leftS > 0) return [`Leaves in ${minutes(Math.ceil(leftS))}`, "hold"];
  const wait = waitName(bus.decision, bus);
  const waitS = wait ? Math.ceil(clock.secondsUntil(bus.decision.depart_at)) : 0;
  if (waitS > 0) return [`${wait} ${minutes(waitS)}`, "shadow"];
  if (bus.decision?.provisional && isHold(bus.decision.hold_s)) return ["Holds next", "planned"];
  return bus.laying_over && bus.place === bus.rung ? ["Layover", "shadow"] : ["", ""];
}
