// Lists trips: each one's bus, the driver's break, the advice, and its cancellation.

import { assignment, tripCommand } from "./commands.js";
import { fromTemplate, setText, syncChildren } from "./dom.js";
import { adviceWords, isEarly, lateness, minuteOf, reliefWords, timeOf } from "./words.js";

/** `from` is a terminal that the list's heading names, which its rows then leave out. */
export function drawDepartures(list, departures, commands, clock, from = null) {
  const update = (item, departure) => {
    const part = (selector) => item.querySelector(selector);
    const { run, origin, destination, cancelled, vehicle_id: vehicleId } = departure;
    const time = minuteOf(departure.scheduled_at);
    item.classList.toggle("cancelled", cancelled);
    setText(part(".time"), time);
    setText(part(".bus-name"), vehicleId ?? "");
    part(".bus-name").dataset.opens = vehicleId ?? "";
    part(".bus-name").hidden = vehicleId === null;
    const [state, tone] = status(departure, clock);
    setText(part(".chip"), state);
    part(".chip").className = `chip ${tone}`;
    const where = from === null ? [`${origin} to ${destination}. Trip ${run.trip_id}`] : [];
    if (from !== null && origin !== from) where.push(`From ${origin}`);
    if (departure.begins_at) where.push(`Begins at ${departure.begins_at}, after a short turn`);
    setText(part(".detail"), [...where, ...details(departure, clock)].join(". "));
    const { verb, ...offer } = tripCommand(departure, departure.scheduled_at);
    commands.offer(part(".command"), { text: verb, ...offer });
    const assign = assignment(departure, departure.scheduled_at);
    const open = !cancelled && !["under_way", "assigned"].includes(departure.state);
    commands.offer(part(".assign"), { ...assign, command: open ? assign.command : null });
  };
  const keyOf = ({ run }) => JSON.stringify(run);
  syncChildren(list, departures, keyOf, () => fromTemplate("departure"), update);
}

function status(departure, clock) {
  const { state, decision, scheduled_at: scheduledAt } = departure;
  if (departure.cancelled) return ["Cancelled", "bunched"];
  if (state === "under_way")
    return [departure.vehicle_id ? "Under way" : "Left by its bus", "even"];
  if (state === "bus_out") return ["Its bus is out of service", "bunched"];
  if (state === "bus_reassigned") return ["Its bus has another trip", "bunched"];
  if (state === "assigned") return ["Assigned", "planned"];
  if (state === "silent") return ["Its bus is silent", "silent"];
  if (state === "no_bus") {
    return clock.secondsUntil(scheduledAt) < 0
      ? ["Not reported", "gapped"]
      : ["No bus yet", "even"];
  }
  const time = departure.expected_at;
  const advised = Math.abs(Date.parse(decision?.depart_at) - Date.parse(time)) < 1000;
  if (state === "at_terminal" && clock.secondsUntil(time) <= 0) return ["Due to leave", "gapped"];
  const changed = decision?.hold_s > 0 || isEarly(decision);
  const against = departure.timetabled ? `, ${lateness(time, scheduledAt)}` : "";
  return [
    `${advised ? "Leave" : "Expect"} ${timeOf(time)}${against}`,
    changed ? "planned" : "even",
  ];
}

function details(departure, clock) {
  const { state, decision, arrives_at: arrivesAt, break_until: breakUntil } = departure;
  const said = [];
  if (state === "inbound") said.push(`Due in at ${minuteOf(arrivesAt)}`);
  if (state === "at_terminal") said.push(`In since ${minuteOf(arrivesAt)}`);
  if (breakUntil) {
    const taken = state === "at_terminal" && clock.secondsUntil(breakUntil) <= 0;
    said.push(taken ? "Break taken" : `Break until ${timeOf(breakUntil)}`);
  }
  if (decision) said.push(adviceWords({ ...departure, advice_stop: null }));
  if (departure.relief?.by_duties) said.push(reliefWords(departure.relief));
  return said;
}
