// Puts times and decisions into a dispatcher's words.

/** Beyond these shares of its target, a gap is called long or short. */
const OPEN_SHARE = 1.15;
const CLOSE_SHARE = 0.85;
/** A departure this near to the timetable's is on time. */
const ON_TIME_S = 5;

const NO_ADVICE = {
  last_stop: "the trip ends here",
  not_control_stop: "buses are not held at this stop",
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
  ["max_hold", "cut by the longest hold allowed"],
  ["max_stop_hold", "cut by the limit for one stop"],
  ["max_trip_hold", "cut by the limit for one trip"],
  ["max_lateness", "cut by the limit on lateness"],
  ["min_layover", "cut by the driver's layover"],
  ["min_hold", "as it would be under the shortest hold"],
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

/** A hold is never rounded to minutes, since it is set beside a countdown. */
export const holdLength = (holdS) => `${Math.round(holdS)} s`;

export const count = (number, one, many) => `${number} ${number === 1 ? one : many}`;

export const capital = (words) => `${words[0].toUpperCase()}${words.slice(1)}`;

/** HH:MM:SS or HH:MM of one of the service's times, which are in the network's zone. */
export const timeOf = (time) => time.slice(11, 19);
export const minuteOf = (time) => time.slice(11, 16);

/** "2 min 5 s late", "45 s early" or "on time". "2:05" would look like the times beside it. */
export function lateness(time, scheduledAt) {
  const lateS = Math.floor(Date.parse(time) / 1000) - Math.floor(Date.parse(scheduledAt) / 1000);
  if (Math.abs(lateS) < ON_TIME_S) return "on time";
  const [wholeMinutes, seconds] = [Math.floor(Math.abs(lateS) / 60), Math.abs(lateS) % 60];
  const size = `${wholeMinutes ? `${wholeMinutes} min ` : ""}${seconds ? `${seconds} s ` : ""}`;
  return `${size}${lateS > 0 ? "late" : "early"}`;
}

export const routeTitle = (name) => (/^(route|line)\b/i.test(name) ? name : `Route ${name}`);
export const busTitle = (vehicleId) => (/^bus\b/i.test(vehicleId) ? vehicleId : `Bus ${vehicleId}`);

/** A shorter hold would be shown as 0:00. */
export const isHold = (holdS) => holdS >= 0.5;

export const isEarly = (decision) => decision.adjusted_by === "early_departure";

export function whyNoAdvice(decision) {
  return NO_ADVICE[decision.reason] ?? decision.detail ?? decision.reason;
}

/** Which guard changed a hold, if any. A newer service may name one that this page lacks. */
export function whyAdjusted({ adjusted_by: adjustedBy, reason }, limitedBy) {
  const guard = limitedBy ?? adjustedBy;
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

/** What makes a countdown of `leftS` longer than its hold, such as "0:12 of boarding". */
export function beforeHold(decision, trip, leftS) {
  const beforeS = leftS - decision.hold_s;
  if (beforeS < 1) return null;
  return `${minutes(beforeS)} of ${waitName(decision, trip)?.toLowerCase() ?? "boarding"}`;
}

export const assumed = (isAssumed) => (isAssumed ? " (assumed from the timetable)" : "");

/** The advice and any limit that changed it. `leftS` is its countdown, if it has one. */
export function adviceWords(advice, leftS = null) {
  const { decision, shadow_hold_s: shadowHoldS } = advice;
  if (decision === null) return "No advice yet";
  if (decision.reason === "shadow" && isHold(shadowHoldS)) {
    return `Shadow mode: would hold ${holdLength(shadowHoldS)}. Not issued`;
  }
  if (decision.reason === "trip_cancelled" && decision.next_trip_id && !advice.out_of_service) {
    return "Its next trip is cancelled";
  }
  if (!isAdvised(decision)) return `No hold: ${whyNoAdvice(decision)}`;
  const guard = whyAdjusted(decision, advice.limited_by);
  const note = (NOTES[decision.reason] ?? "") + (guard ? `, ${guard}` : "");
  if (isEarly(decision)) return `Leave early${where(advice)}, at ${timeOf(decision.depart_at)}`;
  if (!isHold(decision.hold_s)) return `No hold${where(advice)}${note}`;
  const length = holdLength(decision.hold_s);
  if (leftS !== null && leftS <= 0) return `Hold of ${length} is over${note}`;
  const before = leftS !== null && beforeHold(decision, advice, leftS);
  return `Hold ${length}${where(advice)}${before ? ` after ${before}` : ""}${note}`;
}

/** For a card, whose own gap ahead is a measured one. The model's is a forecast, so is left out. */
export function explain(advice, leftS = null) {
  const { decision } = advice;
  if (decision === null || !isAdvised(decision)) return `${adviceWords(advice)}.`;
  const ahead = decision.leader_assumed
    ? " Allows for a bus ahead (assumed from the timetable)."
    : "";
  return `${adviceWords(advice, leftS)}. ${capital(gapWords(decision, "behind"))}.${ahead}`;
}

export function isAdvised(decision) {
  return decision.status === "advised" && decision.reason !== "infrequent";
}

/** One of the gaps that a decision was made for. `side` is "ahead" or "behind". */
export function gapWords(decision, side) {
  const [headwayS, targetS, isAssumed] =
    side === "ahead"
      ? [decision.forward_headway_s, decision.forward_target_s, decision.leader_assumed]
      : [decision.backward_headway_s, decision.backward_target_s, decision.follower_assumed];
  if (headwayS === null) return `${isAssumed ? "a" : "no"} bus ${side}${assumed(isAssumed)}`;
  const share = headwayS / targetS;
  const size = share < CLOSE_SHARE ? "short" : share > OPEN_SHARE ? "long" : "normal";
  return `${size} gap of ${minutes(headwayS)} ${side}${assumed(isAssumed)}`;
}

function where({ decision, advice_stop: stop }) {
  if (!decision.provisional || stop === null) return "";
  return decision.next_trip_id ? " on the next trip" : ` at ${stop}`;
}
