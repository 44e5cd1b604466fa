// Puts times and decisions into a dispatcher's words.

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
  stop_closed: "this stop is closed",
  reassigned: "the bus is assigned to another trip",
  infrequent: "buses are so far apart here that riders go by the timetable",
};

/** By `reason`. */
const GUARDS = new Map([
  ["max_hold", "cut by the longest hold allowed"],
  ["max_stop_hold", "cut by the limit for one stop"],
  ["max_trip_hold", "cut by the limit for one trip"],
  ["max_lateness", "cut by the limit on lateness"],
  ["min_layover", "cut by the driver's layover"],
  ["max_relief_lateness", "cut so as not to delay the driver's relief"],
  ["min_hold", "as it would be under the shortest hold"],
  ["full_bus", "as the bus is full"],
  ["last_bus", "as this is the last bus of the day"],
  ["timetable", "as riders here go by the timetable"],
  ["infrequent", "as riders here go by the timetable"],
  ["unheard_buses", "as other buses are not reporting"],
]);
/** These reasons cut no hold. */
const UNGUARDED = ["policy", "reserve", "fallback", "early_departure", "dispatcher"];

const NOTES = {
  dispatcher: ", by a dispatcher's order",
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
export const routeList = (names) => names.map(routeTitle).join(", ");
export const routeBus = (routeName, vehicleId) => `${routeTitle(routeName)} bus ${vehicleId}`;
export const busTitle = (vehicleId) => (/^bus\b/i.test(vehicleId) ? vehicleId : `Bus ${vehicleId}`);

/** By the number that is painted on it, where a feed gives that. */
export const labelledBus = ({ vehicle_id: id, label }) =>
  label ? `${busTitle(label)} (${id})` : busTitle(id);

/** A timetable's 24:40 is 00:40 on the clock. */
export const onTheClock = (time) =>
  time.replace(/^(\d+)(:\d\d).*/, (_, hours, rest) => String(hours % 24).padStart(2, "0") + rest);

export function reliefWords(relief) {
  const { stop_name: stop, scheduled_at: dueAt, expected_at: expectedAt } = relief;
  const what = relief.by_duties ? "Relief" : "Block ends";
  return `${what} at ${stop}, due ${minuteOf(dueAt)}, expected ${minuteOf(expectedAt)}`;
}

/** A long detour is named by its ends. */
export const stopList = (names) =>
  names.length > 3 ? `${names.length} stops from ${names[0]} to ${names.at(-1)}` : names.join(", ");

const waitingWords = ({ stop_name: stop, feeder_route_name: route, feeder_at: feederAt }) =>
  `Wait at ${stop} for riders from ${routeTitle(route)}, in at ${minuteOf(feederAt)}.`;

const awaitedWords = ({ stop_name: stop, route_name: route, until }) =>
  `${routeTitle(route)} waits at ${stop} for this bus's riders until ${timeOf(until)}.`;

/** What dispatchers and timed transfers have changed about a bus's way, as sentences. */
export function orderWords(bus) {
  const { closed_stops: closed, turns_at: turnsAt, assigned } = bus;
  return [
    closed.length > 0 && `Closed: ${stopList(closed)}.`,
    turnsAt && `Turn short at ${turnsAt}.`,
    assigned && `Assigned to the ${minuteOf(assigned.starts_at)} from ${assigned.origin}.`,
    ...bus.waits_for.map(waitingWords),
    ...bus.awaited_by.map(awaitedWords),
  ].filter(Boolean);
}

/** A shorter hold would be shown as 0:00. */
export const isHold = (holdS) => holdS >= 0.5;

export const isEarly = (decision) => decision?.reason === "early_departure";

export function whyNoAdvice(decision) {
  return NO_ADVICE[decision.reason] ?? decision.detail ?? decision.reason;
}

/** Which guard changed a hold, if any. A newer service may name one that this page lacks. */
export function whyAdjusted({ status, reason }) {
  if (status !== "advised" || UNGUARDED.includes(reason)) return null;
  return GUARDS.get(reason) ?? `changed by the rule "${reason.replaceAll("_", " ")}"`;
}

/** What a bus must stand until `leaves_at` for, even with no hold. Otherwise null. */
export function waitName(bus) {
  if (!bus.standing || bus.leaves_at === null) return null;
  if (bus.on_break) return "Break";
  if (bus.connecting) return "Wait for connection";
  return bus.laying_over ? "Layover" : bus.timetabled_wait ? "Timetabled wait" : null;
}

/** What makes a countdown of `leftS` longer than its hold, such as "0:12 of boarding". */
export function beforeHold(bus, leftS) {
  const beforeS = leftS - bus.decision.hold_s;
  if (beforeS < 1) return null;
  const cause = bus.connecting ? "waiting for a connection" : waitName(bus)?.toLowerCase();
  return `${minutes(beforeS)} of ${cause ?? "boarding"}`;
}

/** The advice and any limit that changed it. `leftS` is its countdown, if it has one. */
export function adviceWords(advice, leftS = null) {
  const { decision, shadow_hold_s: shadowHoldS } = advice;
  if (decision === null) return "No advice yet";
  if (decision.reason === "shadow" && isHold(shadowHoldS)) {
    return advice.hold_withdrawn
      ? "Shadow mode has ended the hold that was issued"
      : `Shadow mode: would hold ${holdLength(shadowHoldS)}. Not issued`;
  }
  if (decision.reason === "trip_cancelled" && decision.next_trip_id) {
    return "Its next trip is cancelled";
  }
  if (!isAdvised(decision)) return `No hold: ${whyNoAdvice(decision)}`;
  const guard = whyAdjusted(decision);
  const note = (NOTES[decision.reason] ?? "") + (guard ? `, ${guard}` : "");
  if (isEarly(decision)) return `May leave early${where(advice)}`;
  if (!isHold(decision.hold_s)) return `No hold${where(advice)}${note}`;
  const length = holdLength(decision.hold_s);
  if (leftS !== null && leftS <= 0) return `Hold of ${length} is over${note}`;
  const before = leftS !== null && beforeHold(advice, leftS);
  return `Hold ${length}${where(advice)}${before ? ` after ${before}` : ""}${note}`;
}

export const isAdvised = (decision) =>
  decision?.status === "advised" && decision.reason !== "infrequent";

/** Such as "0:40 ahead". `side` is that word or "behind". */
export function gapWords(headwayS, side, isAssumed) {
  if (isAssumed) {
    return `${headwayS === null ? "a bus" : minutes(headwayS)} ${side} (assumed from the timetable)`;
  }
  return `${headwayS === null ? "no bus" : minutes(headwayS)} ${side}`;
}

/** The gaps that a bus has now, which its card, its panel and its driver are all given. */
export const bothGaps = (bus) =>
  `${gapWords(bus.headway_s, "ahead", bus.leader_assumed)}, ` +
  gapWords(bus.behind_s, "behind", bus.follower_assumed);

function where({ decision, advice_stop: stop, standing }) {
  if (standing || stop === null) return "";
  return decision.next_trip_id ? " on the next trip" : ` at ${stop}`;
}
