// Chooses the one thing that the driver's page says.

import {
  beforeHold,
  capital,
  duration,
  holdLength,
  isEarly,
  isHold,
  lateness,
  minutes,
  timeOf,
  waitName,
  whyAdjusted,
  whyNoAdvice,
} from "./words.js";

/** With no answer for this long, a pause or a revised time may have been missed. */
const UNHEARD_S = 6;
/** As the service's own limit for a report. It applies here when the events clock stops. */
const STILL_S = 90;
const AS_USUAL = "Drive as usual.";

/** `trip` is the answer of /v1/vehicle. `out` is set for a bus that is out of service. */
export function chooseSign({ advice, trip, out, failure }, clock) {
  const doubt = (order, why) => ({ tone: "unknown", order, note: `${why} ${AS_USUAL}` });
  const control = (note) => ({ tone: "control", order: "Contact control", note });
  // These stand until they are known to be lifted, however old the bus's last report is.
  if (out) return control("This bus is out of service.");
  if (trip?.cancelled) return control("This trip is cancelled.");
  if (advice?.decision.reason === "trip_cancelled" && advice.decision.next_trip_id) {
    return control("Your next trip is cancelled. Finish this one.");
  }
  if (failure?.field === "vehicle_id") {
    const note = "Check the number. If it is right, advice starts when the bus reports.";
    return { tone: "unknown", order: "Bus not found", note, notFound: true };
  }
  if (failure?.status) return doubt("No advice", `The service says: ${failure.message}.`);
  if (failure === null && advice === null) {
    return trip ? doubt("No advice", "It starts with the next report.") : { order: "Connecting" };
  }
  if (failure !== null || clock.unheardS > UNHEARD_S) {
    return doubt("No connection", "The service cannot be reached.");
  }
  if (advice.stale || clock.stillS > STILL_S) {
    const ageS = Math.max(-clock.secondsUntil(advice.reported_at), clock.stillS);
    return doubt("Data is stale", `This bus last reported ${duration(ageS)} ago.`);
  }
  return {
    ...instruction(advice.decision, trip, clock),
    timetable: trip.scheduled_at && againstTimetable(advice, trip.scheduled_at),
    stop: advice.stop_name,
    live: true,
  };
}

function againstTimetable({ decision, now }, scheduledAt) {
  const time =
    decision.depart_at ?? (Date.parse(now) > Date.parse(scheduledAt) ? now : scheduledAt);
  return `${capital(lateness(time, scheduledAt))}. The timetable says ${timeOf(scheduledAt)}`;
}

function instruction(decision, trip, clock) {
  const advised = decision.status === "advised";
  const wait = waitName(decision, trip);
  const leave = () => `Leave ${isEarly(decision) ? "early, " : ""}at ${timeOf(decision.depart_at)}`;
  if (decision.next_trip_id && decision.depart_at) {
    return { tone: "planned", order: "Next trip", note: `${leave()}. This may change` };
  }
  if (!advised && !wait) {
    const note = `${capital(whyNoAdvice(decision))}. ${AS_USUAL}`;
    return { order: "No hold", note, mayLeave: true };
  }
  const held = isHold(decision.hold_s);
  const guard = advised && whyAdjusted(decision, trip.limited_by);
  const note = (words) =>
    guard ? `${words}. ${held ? "Short hold" : "No hold"}, ${guard}` : words;
  if (decision.provisional) {
    const order = held ? `Expect to hold ${holdLength(decision.hold_s)}` : "No hold expected";
    return { tone: held ? "planned" : "", order, note: note("Provisional, for the stop below") };
  }
  const go = { tone: "go", mayLeave: true };
  // With no hold, `depart_at` only guesses when boarding ends, unless the timetable sets it.
  if (!held && !wait) return { ...go, order: "No hold", note: note("Leave when ready") };
  const leftS = clock.secondsUntil(decision.depart_at);
  if (leftS <= 0) return { ...go, order: "Go", note: "Leave when ready" };
  const before = held && beforeHold(decision, trip, leftS);
  return {
    tone: "hold",
    order: held ? "Hold" : wait,
    countdown: minutes(Math.ceil(leftS)),
    note: note(leave()),
    parts: before && `${before}, then a hold of ${holdLength(decision.hold_s)}`,
  };
}
