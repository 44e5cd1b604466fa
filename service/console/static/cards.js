// The card beside each bus: its headway, its advice and the reason.

import { address } from "./api.js";
import { fromTemplate, setText, syncChildren } from "./dom.js";
import {
  adviceWords,
  capital,
  duration,
  gapWords,
  isHold,
  minutes,
  orderWords,
  reliefWords,
  waitName,
  whyAdjusted,
} from "./words.js";

/** A card names a relief from this long before it. */
const RELIEF_SHOWN_S = 1200;
const ASSUMED_AHEAD = "Allows for a bus ahead (assumed from the timetable).";

export const isWithdrawn = (bus) => bus.out_of_service || bus.cancelled || bus.reassigned;

export function busState(bus) {
  return bus.silent || isWithdrawn(bus) ? "silent" : (bus.spacing ?? "even");
}

/** Seconds that a held bus has left to stand, boarding included. Null if it is not held here. */
export function holdLeftS({ decision, standing, leaves_at: leavesAt }, clock) {
  return standing && isHold(decision?.hold_s) ? clock.secondsUntil(leavesAt) : null;
}

/** Gives the cards' heights. If they pass `roomPx`, those with nothing to act on are shortened. */
export function drawCards(list, direction, clock, roomPx) {
  const create = ({ vehicle_id: vehicleId }) => {
    const card = fromTemplate("card");
    card.dataset.opens = vehicleId;
    card.querySelector("a").href = address("driver", { vehicle: vehicleId });
    card.querySelector("button").ariaLabel = `More about bus ${vehicleId}`;
    return card;
  };
  const update = (card, bus) => {
    card.dataset.state = busState(bus);
    setText(card.querySelector("a"), bus.label ?? bus.vehicle_id);
    setChip(card, "headway", ...headway(bus));
    setChip(card, "action", ...action(bus, clock));
    setText(card.querySelector(".where"), place(bus, direction.stops[bus.rung].name));
    const why = card.querySelector(".why");
    const relieved = bus.relief && clock.secondsUntil(bus.relief.expected_at) < RELIEF_SHOWN_S;
    const relief = relieved ? [`${reliefWords(bus.relief)}.`] : [];
    const orders = orderWords({ ...bus, closed_stops: [] });
    setText(why, [...orders, adviceNow(bus, clock), ...neighbours(bus), ...relief].join(" "));
    const notable = orders.length > 0 || (relieved && bus.relief.by_duties);
    why.classList.toggle("quiet", isQuiet(bus) && !notable);
    setChip(card, "seen", bus.acknowledged_at ? "✓ Seen" : "", "good");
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
  if (isWithdrawn(bus)) return `Last reported ${duration(bus.reported_ago_s)} ago.`;
  return `${adviceWords(bus, holdLeftS(bus, clock))}.`;
}

/** What the card's chip leaves unsaid. */
function neighbours(bus) {
  if (bus.gaps_stop === null) return [];
  const gap = gapWords(bus.behind_s, "behind", bus.follower_assumed);
  const behind = bus.behind_s === null ? `${capital(gap)}.` : `Next bus ${gap}.`;
  return [behind, ...(bus.leader_assumed ? [ASSUMED_AHEAD] : [])];
}

export function headway(bus) {
  if (bus.reassigned) return ["Given another trip", "silent"];
  if (isWithdrawn(bus)) return [bus.cancelled ? "Trip cancelled" : "Out of service", "silent"];
  if (bus.silent) return [`Silent for ${duration(bus.reported_ago_s)}`, "silent"];
  if (bus.gaps_stop === null) return ["Trip ended", "even"];
  if (bus.headway_s === null) {
    return [bus.leader_assumed ? "No bus heard ahead" : "No bus ahead", "even"];
  }
  const word = { bunched: "Bunched", gapped: "Gap" }[bus.spacing] ?? "Headway";
  return [`${word} ${minutes(bus.headway_s)}, plan ${minutes(bus.target_s)}`, busState(bus)];
}

function isQuiet({ decision, shadow_hold_s: shadowHoldS }) {
  if (decision === null) return true;
  const guarded = whyAdjusted(decision) && decision.reason !== "min_hold";
  return !(isHold(decision.hold_s) || isHold(shadowHoldS) || guarded);
}

function place(bus, stop) {
  if (bus.silent || isWithdrawn(bus)) return `last at ${stop}`;
  return `${bus.place > bus.rung ? "past" : "at"} ${stop}`;
}

function setChip(card, name, text, tone) {
  const chip = card.querySelector(`.${name}`);
  setText(chip, text);
  chip.className = `${name} chip ${tone}`;
}

function action(bus, clock) {
  if (bus.silent || isWithdrawn(bus)) return ["", ""];
  const leftS = holdLeftS(bus, clock);
  if (leftS > 0) return [`Leaves in ${minutes(Math.ceil(leftS))}`, "hold"];
  const wait = waitName(bus);
  const waitS = wait ? Math.ceil(clock.secondsUntil(bus.leaves_at)) : 0;
  if (waitS > 0) return [`${wait} ${minutes(waitS)}`, "shadow"];
  if (!bus.standing && isHold(bus.decision?.hold_s)) return ["Holds next", "planned"];
  return wait && bus.place === bus.rung ? ["Due to leave", "gapped"] : ["", ""];
}
