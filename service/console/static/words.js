// Puts times and decisions into a dispatcher's words.

/** Beyond these shares of its target, a gap is called long or short. */
const OPEN_SHARE = 1.15;
const CLOSE_SHARE = 0.85;

const NO_ADVICE = {
  last_stop: "the trip ends here",
  not_control_stop: "buses are not held at this stop",
  stale: "its report came too late to act on",
  out_of_order: "it has since reported from further on",
  paused: "holding is paused",
  shadow: "shadow mode issues no advice",
  outside_hours: "it is outside the hours of holding",
  trip_cancelled: "its trip is cancelled",
  vehicle_out: "the bus is out of service",
  infrequent: "buses are so far apart here that riders go by the timetable",
};

const LIMITS = {
  max_hold: "the longest hold",
  max_stop_hold: "the limit for one stop",
  max_trip_hold: "the limit for one trip",
  max_lateness: "the limit on lateness",
  min_layover: "the driver's layover",
};

const NOTES = {
  reserve: ", raised to the reserve for a last bus",
  fallback: ", by the fallback rule as the model failed",
};

export function minutes(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export function duration(seconds) {
  return seconds < 120 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

export const count = (number, one, many) => `${number} ${number === 1 ? one : many}`;

/** A shorter hold would be shown as 0:00. */
export const isHold = (holdS) => holdS >= 0.5;

export function whyNoAdvice(decision) {
  return NO_ADVICE[decision.reason] ?? decision.detail ?? decision.reason;
}

/** The advice, the gaps that it was given for, and any limit that changed it. */
export function explain({ decision, shadow_hold_s: shadowHoldS }) {
  if (decision === null) return "No advice yet.";
  if (decision.reason === "shadow" && isHold(shadowHoldS)) {
    return `Shadow mode: would hold ${duration(shadowHoldS)}. Not issued.`;
  }
  if (decision.status !== "advised" || decision.reason === "infrequent") {
    return `No hold: ${whyNoAdvice(decision)}.`;
  }
  const where = decision.provisional ? " at the next stop" : "";
  const advice = isHold(decision.hold_s) ? `Hold ${duration(decision.hold_s)}` : "No hold";
  const limit = LIMITS[decision.reason];
  const note = limit ? `, cut by ${limit}` : (NOTES[decision.reason] ?? "");
  return `${advice}${where}${note}: ${gaps(decision)}.`;
}

function gaps(decision) {
  const { forward_headway_s: ahead, backward_headway_s: behind } = decision;
  return [
    ahead === null ? "no bus ahead" : `${gap(ahead, decision.forward_target_s)} ahead`,
    behind === null ? "no bus behind" : `${gap(behind, decision.backward_target_s)} behind`,
  ].join(", ");
}

function gap(headwayS, targetS) {
  const share = headwayS / targetS;
  const size = share < CLOSE_SHARE ? "short" : share > OPEN_SHARE ? "long" : "normal";
  return `${size} gap of ${minutes(headwayS)}`;
}
