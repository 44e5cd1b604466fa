// What the console says about the service as a whole, and about the open route.

import { Refused, simulationId } from "./api.js";
import { byId, html, setText, syncChildren } from "./dom.js";
import { keyRefusal } from "./keys.js";
import { count, duration } from "./words.js";

/** Below this share of a hold, the want of reports is worth a notice. */
const SHORTENED_SHARE = 0.75;

export function drawAlerts({ overview, failure }, commandFailure, clock) {
  const [state, meaning] = trouble(overview, failure, clock) ?? [];
  const live = overview?.clock === "events" ? "Live, on the events' clock" : "Live";
  setText(byId("health"), state ? `✕ ${state}` : `● ${live}`);
  byId("health").classList.toggle("live", !state);
  const grave = [meaning, overview && commandFailure].map((text) => [text, "grave"]);
  drawList(byId("alerts"), [...grave, ...(overview ? standingAlerts(overview) : [])]);
  for (const place of document.querySelectorAll(".command-failure")) {
    setText(place, (failure && meaning) || commandFailure || "");
  }
}

/** `route` is one of the overview's, and `compliance` its ladder's. */
export function drawRouteNotices(route, compliance, pilot) {
  drawList(byId("route-notices"), [
    [reporting(route), "warning"],
    [pilot && pilotArm(route), ""],
    [complianceWords(compliance), ""],
  ]);
}

function drawList(list, notices) {
  const create = ([text, tone, query]) => {
    const item = html("li", tone, query ? "" : text);
    if (query) {
      item.append(
        Object.assign(html("a", "", text), { href: `console?${new URLSearchParams(query)}` }),
      );
    }
    return item;
  };
  const said = notices.filter(([text]) => text);
  syncChildren(list, said, ([text]) => text, create);
}

/** A short state and what it means, if the page cannot be trusted to be live. */
function trouble(overview, failure, clock) {
  if (keyRefusal()) return ["Key needed", null];
  if (failure?.field === "simulation_id") {
    const why = "It has not begun, or has been idle for 15 minutes. Waiting for it.";
    return ["No such simulation", `There is no simulation "${simulationId}". ${why}`];
  }
  if (failure instanceof Refused) {
    return ["Service error", `The service cannot show this: ${failure.message}. Trying again.`];
  }
  if (failure !== null) {
    const since = overview ? ` This is the picture at ${byId("clock").textContent}.` : "";
    return ["No connection", `Connection to the service lost.${since} Trying again.`];
  }
  if (overview === null) return ["Connecting", null];
  if (overview.silent_s === null) return ["No feed", "No bus is reporting."];
  const silentS = Math.max(overview.silent_s, clock.stillS);
  if (silentS <= overview.stale_s) return null;
  return ["Feed silent", `No bus has reported for over ${duration(overview.stale_s)}.`];
}

function standingAlerts({
  clock,
  paused,
  pilot,
  simulations,
  silent_s: silentS,
  waiting,
  warnings,
}) {
  const pause = waiting
    ? [
        `The service has paused all routes. It may have lost a command, since ${waiting}. ` +
          'Check the commands in force, give any that are missing, and press "Resume all routes".',
        "grave",
      ]
    : [paused && "Holding is paused on all routes. Drivers get no holds.", ""];
  const watchable = silentS === null && simulationId === null ? simulations : [];
  const others = clock === "wall" ? warnings : [];
  return [
    pause,
    [pilot && pilotNotice(pilot), ""],
    ...watchable.map((id) => [`Watch the simulation ${id}`, "", { simulation_id: id }]),
    ...others.map((text) => [`Warning: ${text}.`, ""]),
  ];
}

function pilotNotice({ id, first_date: first, last_date: last, day, days }) {
  const progress = day ? `day ${day} of ${days}` : "not begun";
  return `Pilot ${id}, from ${first} to ${last}: ${progress}. Only its advised days get holds.`;
}

function pilotArm({ pilot_arm: arm }) {
  if (arm === null) return "Pilot: not in today's plan, so in shadow mode";
  return `Pilot: today is ${arm === "on" ? "an advised" : "a shadow"} day`;
}

function reporting({ hold_share: share, too_few_report: tooFew }) {
  if (share === 0) return "Not held: trips are due, but no bus on this route is reporting";
  const cut = `holds are cut to ${Math.round(share * 100)}%`;
  if (tooFew) return `Hardly held: too few buses report to know the gaps, so ${cut}`;
  return share < SHORTENED_SHARE ? `Some buses do not report, so ${cut}` : null;
}

function complianceWords({ holds, checked, share }) {
  if (holds === 0) return "Compliance: no holds to check yet";
  if (share === null) return "Compliance: unknown, as the feed cannot show the end of a hold";
  return `Compliance: ${Math.round(share * 100)}% of ${count(checked, "recent hold", "recent holds")}`;
}
