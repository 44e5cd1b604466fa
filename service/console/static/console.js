// The dispatcher's page: polls the service, and has each part draw what it says.

import { Superseded, address, get, keepPolling } from "./api.js";
import { BusPanel } from "./bus-panel.js";
import { ServerClock } from "./clock.js";
import { Commands } from "./commands.js";
import { drawCorridors } from "./corridors.js";
import { drawDepartures } from "./departures.js";
import { byId, fromTemplate, setText, syncChildren } from "./dom.js";
import { drawHolds } from "./hold-log.js";
import { KeyPrompt } from "./key-prompt.js";
import { currentKey, keyRefusal, onKeyChange, setKey } from "./keys.js";
import { drawDirection, shareHeight } from "./ladder.js";
import { drawAlerts, drawRouteNotices } from "./notices.js";
import { drawFoundBuses, drawRoutes, routeState, titleOf } from "./route-list.js";
import { routeTitle } from "./words.js";

const POLL_MS = 1000;
/** The list of routes covers the whole fleet, so it is read less often than the ladder. */
const OVERVIEW_EVERY = 3;
const NOTHING = {
  overview: null,
  ladder: null,
  trips: null,
  found: null,
  role: null,
  failure: null,
};

const clock = new ServerClock();
const commands = new Commands(refresh, clock);
const busPanel = new BusPanel();
const known = { ...NOTHING };
let pollsToOverview = 0;
/** A bus was chosen from the search, so its route is to be opened too. */
let followsBus = false;
/** What was in the search box at Enter, until the service has said what matches it. */
let entered = null;

new KeyPrompt({ shown: false, roles: ["viewer", "dispatcher"] });
const hurry = keepPolling(poll, POLL_MS);

function refresh() {
  pollsToOverview = 0;
  hurry();
}

const askedRouteId = () => new URLSearchParams(location.search).get("route") || null;
const sought = () => byId("find").value.trim();
const routeOf = (routeId) => known.overview.routes.find((route) => route.route_id === routeId);
const routeName = (routeId) => (routeOf(routeId) ? titleOf(routeOf(routeId)) : routeTitle(routeId));

/** Without a choice, the first route that has buses. It goes into the address, so that it stays. */
function chosenRoute() {
  const { routes } = known.overview;
  const asked = askedRouteId();
  if (asked !== null) return routeOf(asked) ?? routes.find((route) => route.name === asked);
  const busy = routes.find((route) => route.buses > 0);
  if (busy) history.replaceState(null, "", address("console", { route: busy.route_id }));
  return busy ?? routes[0];
}

async function poll() {
  try {
    // A page that is out of sight asks only whether its key still holds.
    if (document.hidden && known.overview) return void (await get("v1/access"));
    if (pollsToOverview-- <= 0 || known.overview === null) {
      pollsToOverview = OVERVIEW_EVERY - 1;
      await pollFleet();
    }
    await busPanel.poll();
    if (followsBus && busPanel.routeId !== null) {
      history.pushState(null, "", address("console", { route: busPanel.routeId }));
      followsBus = false;
    }
    const route = chosenRoute();
    known.ladder = route ? await get("v1/ladder", { route_id: route.route_id }) : null;
    if (known.ladder) clock.set(known.ladder.now, known.overview.clock);
    known.failure = null;
  } catch (error) {
    if (error instanceof Superseded) return;
    [known.failure, pollsToOverview] = [error, 0];
  }
  draw();
}

async function pollFleet() {
  const overview = await get("v1/routes");
  known.role = (await get("v1/access")).role;
  known.overview = overview;
  commands.review(overview);
  if (known.ladder === null) clock.set(overview.now, overview.clock);
  const text = sought();
  known.found = text ? { text, ...(await get("v1/vehicles", { search: text })) } : null;
  if (byId("trips").open && known.ladder) {
    known.trips = (await get("v1/trips", { route_id: known.ladder.route_id })).trips;
  }
}

/** Nothing that the old key was shown stays in the page. */
function forget() {
  Object.assign(known, NOTHING);
  busPanel.forget();
  for (const id of ["confirm", "trips"]) byId(id).close();
  for (const element of document.querySelectorAll("[data-filled]")) element.replaceChildren();
  document.title = "Unbunch";
  draw();
}

function draw() {
  const { overview, ladder, role, failure } = known;
  document.body.classList.toggle("lost", failure !== null);
  drawAlerts(known, commands.failure, clock);
  byId("desk").hidden = overview === null;
  byId("sign-out").hidden = currentKey() === null || keyRefusal() !== null;
  setText(byId("sign-out"), role ? `Sign out (${role})` : "Sign out");
  if (overview === null) return;

  commands.allowed = [null, "dispatcher"].includes(role);
  setText(byId("serving"), `${overview.network} · ${overview.model}`);
  const route = ladder && routeOf(ladder.route_id);
  drawSearch(route);
  if (failure !== null) return; // Countdowns stop with the data.
  setText(byId("clock"), clock.face());
  commands.offerForRoutes(byId("all-commands"), null, overview);
  commands.drawList(overview, routeName, clock);
  drawUncovered(overview);
  busPanel.draw(commands, clock);
  byId("open-route").hidden = !route;
  byId("no-route").hidden = Boolean(route);
  setText(byId("no-route-name"), route ? "" : `There is no route "${askedRouteId()}"`);
  drawHolds(byId("holds"), route ? ladder : { directions: [] }, clock);
  if (route) drawRoute(route, ladder);
}

function drawUncovered({ uncovered, uncovered_count: total }) {
  byId("no-bus").hidden = total === 0;
  setText(byId("no-bus-title"), `Trips with no bus (${total})`);
  const named = (trip) => ({ ...trip, origin: `${trip.origin} (${routeName(trip.route_id)})` });
  drawDepartures(byId("uncovered"), uncovered.map(named), commands, clock);
}

function drawSearch(chosen) {
  const text = sought().toLowerCase();
  const routes = known.overview.routes.filter((route) =>
    `${titleOf(route)} ${route.route_id}`.toLowerCase().includes(text),
  );
  const faults = (route) => route.bunched + route.gapped;
  if (byId("worst-first").checked) routes.sort((a, b) => faults(b) - faults(a));
  drawRoutes(byId("routes"), routes, chosen?.route_id, refresh);
  const found = known.found?.text === sought() ? known.found : null;
  drawFoundBuses(byId("found-buses"), found, routeName);
  const unlisted = found ? found.count - found.vehicles.length : 0;
  const nothing = found?.count === 0 && routes.length === 0;
  const more = unlisted ? `${unlisted} more buses match. Type more of the number.` : "";
  setText(byId("find-note"), nothing ? `No route or bus matches "${sought()}".` : more);
  if (entered === sought() && (found || routes.length > 0)) {
    entered = null;
    byId("found").querySelector(".route")?.click();
  }
}

function drawRoute(route, ladder) {
  document.title = `${titleOf(route)} · Unbunch`;
  setText(byId("route-name"), titleOf(route));
  const [state, tone] = routeState(route);
  setText(byId("route-state"), state || "Advising");
  byId("route-state").className = `chip ${tone}`;
  commands.offerForRoutes(byId("route-commands"), ladder, known.overview);
  drawRouteNotices(route, ladder.compliance, known.overview.pilot);
  drawTrips(route);

  const roomsPx = shareHeight(ladder.directions, byId("directions").clientHeight);
  const update = (section, direction, index) => {
    const terminal = direction.stops[0].name;
    setText(section.querySelector("h4"), `Next from ${terminal}`);
    section.querySelector(".none").hidden = direction.departures.length > 0;
    drawDepartures(
      section.querySelector(".departures"),
      direction.departures,
      commands,
      clock,
      terminal,
    );
    const oneWay = section.querySelector(".one-way");
    commands.offerForDirection(oneWay, ladder, direction, known.overview);
    drawCorridors(section.querySelector(".corridors"), direction);
    drawDirection(section, direction, clock, roomsPx[index]);
  };
  const keyOf = (direction) => `${route.route_id} ${direction.direction_id}`;
  syncChildren(
    byId("directions"),
    ladder.directions,
    keyOf,
    () => fromTemplate("direction"),
    update,
  );
}

function drawTrips(route) {
  const text = byId("find-trip").value.trim().toLowerCase();
  const trips = (known.trips ?? []).filter((trip) =>
    [trip.scheduled_at.slice(11, 16), trip.run.trip_id, trip.vehicle_id, trip.origin].some((part) =>
      part?.toLowerCase().includes(text),
    ),
  );
  setText(byId("trips-title"), `${titleOf(route)}: trips under way and to come`);
  const none = text ? "No trip matches." : "No trip is left today.";
  setText(byId("trips-note"), known.trips === null ? "Loading." : trips.length ? "" : none);
  drawDepartures(byId("trip-list"), trips, commands, clock);
}

document.addEventListener("click", ({ target }) => {
  const opener = target.closest("a") ? null : target.closest("[data-opens]");
  if (opener) {
    busPanel.open(opener.dataset.opens);
    followsBus = byId("found-buses").contains(opener);
    hurry();
  }
  if (target.matches(".close")) target.closest("dialog").close();
});
byId("show-trips").addEventListener("click", () => {
  byId("trips").showModal();
  refresh();
});
byId("trips").addEventListener("close", () => {
  [known.trips, byId("find-trip").value] = [null, ""];
  draw();
});
byId("find").addEventListener("input", () => {
  entered = null;
  draw();
  refresh();
});
byId("find").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  entered = sought();
  draw();
});
for (const id of ["worst-first", "find-trip"]) byId(id).addEventListener("input", draw);
byId("sign-out").addEventListener("click", () => setKey(null));
byId("skip").addEventListener("click", (event) => {
  event.preventDefault();
  byId("main").focus();
});
byId("home").href = address("./");
onKeyChange(() => {
  if (known.overview !== null || keyRefusal()) forget();
  refresh();
});
addEventListener("resize", draw);
addEventListener("popstate", refresh);
document.addEventListener("visibilitychange", refresh);
