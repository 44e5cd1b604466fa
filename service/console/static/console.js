// The dispatcher's page: polls the service, shows what it says, and sends pause and resume.

import { Refused, get, hasKey, keepPolling, needsKey, sendCommand, setKey } from "./api.js";
import { ServerClock } from "./clock.js";
import { byId, fromTemplate, html, setText, syncChildren } from "./dom.js";
import { drawHolds } from "./hold-log.js";
import { KeyPrompt } from "./key-prompt.js";
import { drawDirection } from "./ladder.js";
import { drawRoutes, routeState, routeTitle } from "./route-list.js";
import { duration } from "./words.js";

const POLL_MS = 1000;
/** The list of routes covers the whole fleet, so it is read less often than the ladder. */
const OVERVIEW_EVERY = 3;

const clock = new ServerClock();
const prompt = new KeyPrompt(() => refresh());
let access = null;
let overview = null;
let ladder = null;
let failure = null;
let commandFailure = null;
let pollsToOverview = 0;

const hurry = keepPolling(poll, POLL_MS);

function refresh() {
  pollsToOverview = 0;
  hurry();
}

/** Without a choice, the first route that has buses. It goes into the address, so that it stays. */
function chosenRoute() {
  const url = new URL(location);
  const { routes } = overview;
  const asked = routes.find((route) => route.route_id === url.searchParams.get("route"));
  const busy = routes.find((route) => route.buses > 0);
  if (!asked && busy) {
    url.searchParams.set("route", busy.route_id);
    history.replaceState(null, "", url);
  }
  return asked ?? busy ?? routes[0];
}

async function poll() {
  if (prompt.open || (document.hidden && overview)) return;
  try {
    access ??= await get("v1/access");
    if (pollsToOverview-- <= 0) {
      pollsToOverview = OVERVIEW_EVERY - 1;
      overview = await get("v1/routes");
    }
    ladder = await get("v1/ladder", { route_id: chosenRoute().route_id });
    failure = null;
    clock.set(ladder.now, overview.clock);
  } catch (error) {
    [failure, access, pollsToOverview] = [error, null, 0];
    if (needsKey(error)) {
      overview = ladder = null;
      prompt.ask(error);
    }
  }
  draw();
}

async function command(body) {
  try {
    await sendCommand(body);
    commandFailure = null;
  } catch (error) {
    commandFailure =
      error instanceof Refused
        ? `The ${body.type} was refused: ${error.message}.`
        : `The ${body.type} got no answer. Check that it took effect.`;
  }
  refresh();
}

function draw() {
  document.body.classList.toggle("lost", failure !== null);
  drawAlerts();
  byId("desk").hidden = ladder === null;
  byId("forget-key").hidden = !(hasKey() && access?.role);
  setText(byId("forget-key"), `Sign out (${access?.role})`);
  const mayCommand = access !== null && [null, "dispatcher"].includes(access.role);
  byId("command-all").hidden = !mayCommand;
  if (ladder === null) return;

  const route = overview.routes.find(({ route_id }) => route_id === ladder.route_id);
  if (!route) return;
  document.title = `${routeTitle(route)} · Unbunch`;
  setText(byId("serving"), `${overview.network} · ${overview.model}`);
  setText(byId("route-name"), routeTitle(route));
  const [state, tone] = routeState(route);
  setText(byId("route-state"), state || "Advising");
  byId("route-state").className = `chip ${tone}`;
  offer(byId("command-all"), overview.paused, "all routes", {});
  offer(byId("command-route"), route.paused, "this route", { route_id: route.route_id });
  byId("command-route").hidden = !mayCommand || overview.paused;

  const sought = byId("find").value.trim().toLowerCase();
  const found = overview.routes.filter((one) =>
    `${routeTitle(one)} ${one.route_id}`.toLowerCase().includes(sought),
  );
  const faults = (one) => one.bunched + one.gapped;
  if (byId("worst-first").checked) found.sort((a, b) => faults(b) - faults(a));
  drawRoutes(byId("routes"), found, route.route_id, refresh);
  if (failure !== null) return; // Countdowns stop with the data.
  setText(byId("clock"), clock.face());
  drawHolds(byId("holds"), ladder, route.shadow, clock);
  syncChildren(
    byId("directions"),
    ladder.directions,
    (direction) => direction.direction_id,
    () => fromTemplate("direction"),
    (section, direction) => drawDirection(section, direction, clock),
  );
}

function offer(button, paused, what, scope) {
  setText(button, `${paused ? "Resume" : "Pause"} ${what}`);
  button.onclick = () => command({ type: paused ? "resume" : "pause", ...scope });
}

/** A short state and what it means, if the page cannot be trusted to be live. */
function trouble() {
  if (failure instanceof Refused) {
    if (needsKey(failure)) return ["Key needed", null];
    return ["Service error", `The service cannot show this: ${failure.message}. Trying again.`];
  }
  if (failure !== null) {
    const since = ladder ? ` This is the picture at ${byId("clock").textContent}.` : "";
    return ["No connection", `Connection to the service lost.${since} Trying again.`];
  }
  if (overview.silent_s === null) return ["No feed", "No bus is reporting."];
  const silentS = Math.max(overview.silent_s, clock.stillS);
  if (silentS <= overview.stale_s) return null;
  return ["Feed silent", `No bus has reported for over ${duration(overview.stale_s)}.`];
}

function pilotNotice({ id, first_date: first, last_date: last, day, days }) {
  const progress = day ? `day ${day} of ${days}` : "not begun";
  return `Pilot ${id}, from ${first} to ${last}: ${progress}. Only its advised days get holds.`;
}

function drawAlerts() {
  const [state, meaning] = trouble() ?? [];
  const live = overview?.clock === "events" ? "Live, on the events' clock" : "Live";
  setText(byId("health"), state ? `✕ ${state}` : `● ${live}`);
  byId("health").classList.toggle("live", !state);
  const alerts = [
    [meaning, "grave"],
    [commandFailure, "grave"],
    [overview?.paused && "Holding is paused on all routes. Drivers get no holds.", ""],
    [overview?.pilot && pilotNotice(overview.pilot), ""],
    ...(overview?.clock === "wall" ? overview.warnings : []).map((text) => [
      `Warning: ${text}.`,
      "",
    ]),
  ].filter(([text]) => text);
  const create = ([text, tone]) => html("li", tone, text);
  syncChildren(
    byId("alerts"),
    alerts,
    ([text]) => text,
    create,
    () => {},
  );
}

byId("find").addEventListener("input", draw);
byId("worst-first").addEventListener("input", draw);
byId("forget-key").addEventListener("click", () => {
  setKey(null);
  location.reload();
});
addEventListener("resize", () => ladder && draw());
addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", refresh);
