// The card beside each bus: its headway, its advice and the reason.

import { address } from "./api.js";
import { fromTemplate, setText, syncChildren } from "./dom.js";
import { duration, explain, isHold, minutes, waitName } from "./words.js";

export const CARD_PX = 38;
const HALF_CARD_PX = 18;

export function busState(bus) {
  return bus.silent || bus.out_of_service ? "silent" : (bus.spacing ?? "even");
}

/** Seconds of its hold that a bus has left to stand, boarding included. */
export function holdLeftS({ decision }, clock) {
  const held = decision?.status === "advised" && !decision.provisional && isHold(decision.hold_s);
  return held ? Math.max(clock.secondsUntil(decision.depart_at), 0) : 0;
}

/** Centres as near to the rising `wanted` ones as cards can be without overlapping. */
export function spread(wanted, height) {
  const stacks = [];
  for (const y of wanted) {
    let stack = { top: y, size: 1 };
    while (stacks.length && stacks.at(-1).top + stacks.at(-1).size * CARD_PX > stack.top) {
      const above = stacks.pop();
      const size = above.size + stack.size;
      const pulled = (stack.top - above.size * CARD_PX) * stack.size;
      stack = { top: (above.top * above.size + pulled) / size, size };
    }
    stacks.push(stack);
  }
  return stacks
    .flatMap(({ top, size }) => Array.from({ length: size }, (_, n) => top + n * CARD_PX))
    .map((y, n) => {
      const lowest = height - (wanted.length - n - 0.5) * CARD_PX;
      return Math.min(Math.max(y, (n + 0.5) * CARD_PX), lowest);
    });
}

export function drawCards(list, direction, centres, clock) {
  const create = ({ vehicle_id }) => {
    const card = fromTemplate("card");
    setText(card.querySelector("a"), vehicle_id);
    card.querySelector("a").href = address("driver", { vehicle: vehicle_id });
    return card;
  };
  const update = (card, bus, index) => {
    card.style.top = `${centres[index] - HALF_CARD_PX}px`;
    card.dataset.state = busState(bus);
    setChip(card, "headway", ...headway(bus));
    setChip(card, "action", ...action(bus, clock));
    const stop = direction.stops[bus.rung].name;
    setText(card.querySelector(".where"), `${bus.place > bus.rung ? "past" : "at"} ${stop}`);
    const why = card.querySelector(".why");
    setText(why, explain(bus));
    why.title = why.textContent;
    why.classList.toggle("quiet", !isHold(bus.decision?.hold_s));
  };
  syncChildren(list, direction.buses, (bus) => bus.vehicle_id, create, update);
}

function setChip(card, name, text, tone) {
  const chip = card.querySelector(`.${name}`);
  setText(chip, text);
  chip.className = `${name} chip ${tone}`;
}

function headway(bus) {
  if (bus.out_of_service) return ["Out of service", "silent"];
  if (bus.silent) return [`Silent for ${duration(bus.reported_ago_s)}`, "silent"];
  if (bus.headway_s === null) {
    return [bus.decision?.leader_assumed ? "No bus heard ahead" : "No bus ahead", "even"];
  }
  const word = { bunched: "Bunched", gapped: "Gap" }[bus.spacing] ?? "Headway";
  return [`${word} ${minutes(bus.headway_s)}, plan ${minutes(bus.target_s)}`, busState(bus)];
}

function action(bus, clock) {
  const leftS = holdLeftS(bus, clock);
  if (leftS > 0) return [`Leaves in ${minutes(Math.ceil(leftS))}`, "hold"];
  const wait = waitName(bus.decision, bus);
  const waitS = wait ? Math.ceil(clock.secondsUntil(bus.decision.depart_at)) : 0;
  if (waitS > 0) return [`${wait} ${minutes(waitS)}`, "shadow"];
  if (bus.decision?.provisional && isHold(bus.decision.hold_s)) return ["Holds next", "planned"];
  return bus.laying_over && bus.place === bus.rung ? ["Layover", "shadow"] : ["", ""];
}
