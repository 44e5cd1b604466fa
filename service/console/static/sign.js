// Chooses the one thing that the driver's page says.

import { duration, isEarly, isHold, minutes, waitName, whyAdjusted, whyNoAdvice } from "./words.js";

/** With no answer for this long, a pause or a revised time may have been missed. */
const UNHEARD_S = 6;
/** As the service's own limit for a report. It applies here when the events clock stops. */
const STILL_S = 90;
const AS_USUAL = "Drive as usual.";

export function chooseSign({ advice, trip, failure }, clock) {
  const doubt = (order, why) => ({ tone: "unknown", order, note: `${why} ${AS_USUAL}` });
  if (failure?.status === 404)
    return doubt("No advice", "The service has no report from this bus.");
  if (failure?.status) return doubt("No advice", `The service says: ${failure.message}.`);
  if (failure === null && advice === null) return { tone: "", order: "Connecting" };
  if (failure !== null || clock.unheardS > UNHEARD_S) {
    return doubt("No connection", "The service cannot be reached.");
  }
  if (advice.stale || clock.stillS > STILL_S) {
    const ageS = Math.max(-clock.secondsUntil(advice.reported_at), clock.stillS);
    return doubt("Data is stale", `This bus last reported ${duration(ageS)} ago.`);
  }
  return { ...instruction(advice.decision, trip, clock), stop: advice.stop_name, live: true };
}

const capital = (words) => `${words[0].toUpperCase()}${words.slice(1)}`;

function instruction(decision, trip, clock) {
  const advised = decision.status === "advised";
  const wait = waitName(decision, trip);
  const leave = () => {
    const time = clock.face(Date.parse(decision.depart_at));
    return isEarly(decision) ? `Leave early, at ${time}` : `Leave at ${time}`;
  };
  if (decision.next_trip_id && decision.depart_at) {
    return { tone: "planned", order: "Next trip", note: `${leave()}. This may change` };
  }
  if (!advised && !wait) {
    return { tone: "", order: "No hold", note: `${capital(whyNoAdvice(decision))}. ${AS_USUAL}` };
  }
  const held = isHold(decision.hold_s);
  const guard = advised && whyAdjusted(decision);
  const note = (words) => (guard ? `${words}. ${held ? "Short hold" : "No hold"}, ${guard}` : words);
  if (decision.provisional) {
    const order = held ? `Expect to hold ${duration(decision.hold_s)}` : "No hold expected";
    return { tone: held ? "planned" : "", order, note: note("Provisional, for the next stop") };
  }
  // With no hold, `depart_at` only guesses when boarding ends, unless the timetable sets it.
  if (!held && !wait) return { tone: "go", order: "No hold", note: note("Leave when ready") };
  const leftS = Math.ceil(clock.secondsUntil(decision.depart_at));
  if (leftS <= 0) return { tone: "go", order: "Go", note: "Leave when ready" };
  return {
    tone: "hold",
    order: held ? "Hold" : wait,
    countdown: minutes(leftS),
    note: note(leave()),
  };
}
