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

/** By `adjusted_by`, or by `reason` in a decision that names no guard. */
const GUARDS = new Map([
  ["max_hold", "cut by the longest hold"],
  ["max_stop_hold", "cut by the limit for one stop"],
  ["max_trip_hold", "cut by the limit for one trip"],
  ["max_lateness", "cut by the limit on lateness"],
  ["min_layover", "cut by the driver's layover"],
  ["min_hold", "as it would be too short to be worth it"],
  ["full_bus", "as the bus is full"],
  ["last_bus", "as this is the last bus of the day"],
  ["timetable", "as riders here go by the timetable"],
  ["infrequent", "as riders here go by the timetable"],
  ["unheard_buses", "cut as other buses are not reporting"],
]);
/** These set the time to leave, and cut no hold. */
const DEPARTURES = ["layover", "min_break", "timetabled_wait", "early_departure"];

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

export const isEarly = (decision) => decision.adjusted_by === "early_departure";

export function whyNoAdvice(decision) {
  return NO_ADVICE[decision.reason] ?? decision.detail ?? decision.reason;
}

/** Which guard changed a hold, if any. A newer service may name one that this page lacks. */
export function whyAdjusted({ adjusted_by: guard, reason }) {
  if (!guard || DEPARTURES.includes(guard)) return GUARDS.get(reason);
  return GUARDS.get(guard) ?? `changed by the rule "${guard.replaceAll("_", " ")}"`;
}

/** What a bus must stand until `depart_at` for, even with no hold. Otherwise null. */
export function waitName(decision, trip) {
  if (!decision?.depart_at || decision.provisional) return null;
  if (decision.adjusted_by === "min_break") return "Break";
  if (trip.laying_over) return "Layover";
  return trip.timetabled_wait || decision.status !== "advised" ? "Timetabled wait" : null;
}

export const assumed = (isAssumed) => (isAssumed ? " (assumed from the timetable)" : "");

/** The advice, the gaps that it was given for, and any limit that changed it. */
export function explain({ decision, shadow_hold_s: shadowHoldS }) {
  if (decision === null) return "No advice yet.";
  if (decision.reason === "shadow" && isHold(shadowHoldS)) {
    return `Shadow mode: would hold ${duration(shadowHoldS)}. Not issued.`;
  }
  const infrequent = decision.reason === "infrequent" && decision.adjusted_by !== "timetable";
  if (decision.status !== "advised" || infrequent) {
    return `No hold: ${whyNoAdvice(decision)}.`;
  }
  const ahead = decision.next_trip_id ? " on the next trip" : " at the next stop";
  const where = decision.provisional ? ahead : "";
  const unheld = isEarly(decision) ? "Leave early" : "No hold";
  const advice = isHold(decision.hold_s) ? `Hold ${duration(decision.hold_s)}` : unheld;
  const guard = whyAdjusted(decision);
  const note = (NOTES[decision.reason] ?? "") + (guard ? `, ${guard}` : "");
  return `${advice}${where}${note}: ${gaps(decision)}.`;
}

function gaps(decision) {
  const { forward_headway_s: ahead, backward_headway_s: behind } = decision;
  const side = (name, headwayS, targetS, isAssumed) => {
    const what = headwayS !== null ? gap(headwayS, targetS) : isAssumed ? "a bus" : "no bus";
    return `${what} ${name}${assumed(isAssumed)}`;
  };
  return [
    side("ahead", ahead, decision.forward_target_s, decision.leader_assumed),
    side("behind", behind, decision.backward_target_s, decision.follower_assumed),
  ].join(", ");
}

function gap(headwayS, targetS) {
  const share = headwayS / targetS;
  const size = share < CLOSE_SHARE ? "short" : share > OPEN_SHARE ? "long" : "normal";
  return `${size} gap of ${minutes(headwayS)}`;
}
