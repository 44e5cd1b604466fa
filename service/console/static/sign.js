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

/** `bus` is the answer of /v1/vehicle. `out` is set for a bus that is out of service. */
export function chooseSign({ bus, out, failure }, clock) {
  const doubt = (order, why) => ({ tone: "unknown", order, note: `${why} ${AS_USUAL}` });
  const unreachable = failure ? !failure.status : clock.unheardS > UNHEARD_S;
  // These stand until they are known to be lifted, however old the bus's last report is.
  if (out || bus?.cancelled || (bus?.decision?.reason === "trip_cancelled" && bus.next_trip)) {
    const parts = unreachable && "No connection to the service, so this may have changed.";
    return { tone: "control", order: "Contact control", note: whyControl(bus, out), parts };
  }
  if (failure?.field === "vehicle_id") {
    const note = "Check the number. If it is right, advice starts when the bus reports.";
    return { tone: "unknown", order: "Bus not found", note, notFound: true };
  }
  if (failure?.status) return doubt("No advice", `The service says: ${failure.message}.`);
  if (failure === null && bus === null) return { order: "Connecting" };
  if (unreachable) return doubt("No connection", "The service cannot be reached.");
  if (bus.reassigned) {
    return { tone: "control", order: "Change trip", note: "Do not start this one." };
  }
  if (bus.stale || clock.stillS > STILL_S) {
    const ageS = Math.max(-clock.secondsUntil(bus.reported_at), clock.stillS);
    return doubt("Data is stale", `This bus last reported ${duration(ageS)} ago.`);
  }
  if (bus.decision === null && !waitName(bus)) {
    return doubt("No advice", "It starts with the next report.");
  }
  return {
    ...instruction(bus, clock),
    timetable: bus.scheduled_at && againstTimetable(bus),
    stop: bus.advice_stop ?? bus.stop_name,
    live: true,
  };
}

function whyControl(bus, out) {
  if (out) return "This bus is out of service.";
  return bus.cancelled
    ? "This trip is cancelled."
    : "Your next trip is cancelled. Finish this one.";
}

/** A bus that is still there after its time grows later. */
function againstTimetable({ now, leaves_at: leavesAt, scheduled_at: scheduledAt }) {
  const dueAt = leavesAt ?? scheduledAt;
  const time = Date.parse(now) > Date.parse(dueAt) ? now : dueAt;
  return `${capital(lateness(time, scheduledAt))}. The timetable says ${timeOf(scheduledAt)}`;
}

/** `asks` marks an instruction that the driver can acknowledge. */
function instruction(bus, clock) {
  const { decision, leaves_at: leavesAt } = bus;
  const wait = waitName(bus);
  const early = isEarly(decision) && Date.parse(leavesAt) < Date.parse(bus.scheduled_at);
  const leave = () => `Leave ${early ? "early, " : ""}at ${timeOf(leavesAt)}`;
  if (!bus.standing && decision.next_trip_id && decision.depart_at) {
    return { tone: "planned", order: "Next trip", note: `${leave()}. This may change`, asks: true };
  }
  if (!bus.standing && decision.adjusted_by === "connection") {
    const note = `Leave at ${timeOf(decision.depart_at)}. This may change`;
    return { tone: "planned", order: "Expect to wait", note, asks: true };
  }
  if (!wait && decision.status !== "advised") {
    const note = `${capital(whyNoAdvice(decision))}. ${AS_USUAL}`;
    return { order: "No hold", note, mayLeave: true };
  }
  const held = isHold(decision?.hold_s);
  const guard = decision && whyAdjusted(decision);
  const byControl = decision?.reason === "dispatcher" ? ". Control asks for this" : "";
  const note = (words) =>
    guard ? `${words}. ${held ? "Short hold" : "No hold"}, ${guard}` : words + byControl;
  if (!bus.standing) {
    const order = held ? `Expect to hold ${holdLength(decision.hold_s)}` : "No hold expected";
    const provisional = note("Provisional, for the stop below");
    return { tone: held ? "planned" : "", order, note: provisional, asks: held };
  }
  const go = { tone: "go", mayLeave: true };
  // With no hold, the time to leave only guesses when boarding ends, unless the timetable sets it.
  if (!held && !wait) return { ...go, order: "No hold", note: note("Leave when ready") };
  const leftS = clock.secondsUntil(leavesAt);
  if (leftS <= 0) return { ...go, order: "Go", note: "Leave when ready" };
  const before = held && beforeHold(bus, leftS);
  return {
    tone: "hold",
    order: held ? "Hold" : wait,
    countdown: minutes(Math.ceil(leftS)),
    // "No hold" beside a countdown would read as leave to go.
    note: held ? note(leave()) : leave(),
    parts: before && `${before}, then a hold of ${holdLength(decision.hold_s)}`,
    asks: decision !== null,
  };
}
