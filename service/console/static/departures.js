// Lists trips: each one's bus, the driver's break, the advice, and its cancellation.

import { fromTemplate, setText, syncChildren } from "./dom.js";
import { adviceWords, lateness, minuteOf, timeOf } from "./words.js";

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
    setText(part(".detail"), [...where, ...details(departure, clock)].join(". "));
    const [text, type] = cancelled ? ["Reinstate", "reinstate_trip"] : ["Cancel", "cancel_trip"];
    commands.offer(part(".command"), text, { type, ...run }, `${text} the ${time} from ${origin}`);
  };
  const keyOf = ({ run }) => JSON.stringify(run);
  syncChildren(list, departures, keyOf, () => fromTemplate("departure"), update);
}

function status(departure, clock) {
  const { state, decision, scheduled_at: scheduledAt } = departure;
  if (departure.cancelled) return ["Cancelled", "bunched"];
  if (state === "under_way")
    return [departure.vehicle_id ? "Under way" : "Left by its bus", "even"];
  if (state === "silent") return ["Its bus is silent", "silent"];
  if (state === "no_bus") {
    return clock.secondsUntil(scheduledAt) < 0
      ? ["Not reported", "gapped"]
      : ["No bus yet", "even"];
  }
  const advisedAt = decision?.depart_at;
  const time = advisedAt ?? departure.expected_at;
  if (clock.secondsUntil(time) < 0) return ["Due to leave", "gapped"];
  const changed = decision?.hold_s > 0 || decision?.adjusted_by === "early_departure";
  const against = departure.timetabled ? `, ${lateness(time, scheduledAt)}` : "";
  return [
    `${advisedAt ? "Leave" : "Expect"} ${timeOf(time)}${against}`,
    changed ? "planned" : "even",
  ];
}

function details(departure, clock) {
  const { state, decision, arrives_at: arrivesAt, break_until: breakUntil } = departure;
  const said = [];
  if (state === "inbound") said.push(`Due in at ${minuteOf(arrivesAt)}`);
  if (state === "at_terminal") said.push(`In since ${minuteOf(arrivesAt)}`);
  if (breakUntil) {
    said.push(
      clock.secondsUntil(breakUntil) > 0 ? `Break until ${timeOf(breakUntil)}` : "Break taken",
    );
  }
  if (decision) said.push(adviceWords({ ...departure, advice_stop: null }));
  return said;
}
