// The driver's page: polls one bus's advice, and counts down on the service's clock.

import { Superseded, address, get, keepPolling } from "./api.js";
import { ServerClock } from "./clock.js";
import { byId, html, setText, syncChildren } from "./dom.js";
import { GoSignal } from "./go-signal.js";
import { KeyPrompt } from "./key-prompt.js";
import { currentKey, keyRefusal, onKeyChange } from "./keys.js";
import { chooseSign } from "./sign.js";
import { assumed, busTitle, isHold, minutes, routeTitle } from "./words.js";

const POLL_MS = 1000;
const DRAW_MS = 200;
const MOST_SUGGESTED = 3;
const NOTHING = { advice: null, trip: null, out: false, similar: [], failure: null };

const vehicleId = new URLSearchParams(location.search).get("vehicle")?.trim();
const clock = new ServerClock();
const known = { ...NOTHING };
const goSignal = new GoSignal(byId("sound"));
let wasCountingDown = false;

/** The answer, or else the service's word that it does not know the bus. */
async function aboutBus(path) {
  try {
    return [await get(path, { vehicle_id: vehicleId }), null];
  } catch (error) {
    if (error.field !== "vehicle_id") throw error;
    return [null, error];
  }
}

async function poll() {
  try {
    const [advice] = await aboutBus("v1/advice");
    if (advice) clock.set(advice.now, advice.clock);
    const news = (one) => JSON.stringify([one?.reported_at, one?.decision]);
    const same = advice && !known.failure && !known.out && news(advice) === news(known.advice);
    const [trip, unknown] = same ? [known.trip, null] : await aboutBus("v1/vehicle");
    const out = trip?.out_of_service ?? unknown.type === "vehicle_out";
    const found = unknown?.status === 404 ? await get("v1/vehicles", { search: vehicleId }) : null;
    Object.assign(known, { advice, trip, out, similar: found?.vehicles ?? [], failure: unknown });
  } catch (error) {
    if (!(error instanceof Superseded)) known.failure = error;
  }
  draw();
}

function draw() {
  const sign = keyRefusal() ? { order: "Key needed" } : chooseSign(known, clock);
  if (wasCountingDown && sign.mayLeave) goSignal.play();
  wasCountingDown = Boolean(sign.countdown);
  byId("sign").className = sign.tone ?? "";
  for (const part of ["order", "countdown", "note", "parts", "timetable", "stop"]) {
    setText(byId(part), sign[part] || "");
  }
  byId("countdown").classList.toggle("long", sign.countdown?.length > 4);
  setText(byId("clock"), sign.live ? clock.face() : "");
  const { trip, advice } = known;
  const route = trip && routeTitle(trip.route_name || trip.route_id);
  setText(byId("trip"), trip ? `${route} to ${trip.destination}` : "");
  setText(byId("gaps"), sign.live ? gaps(advice.decision) : "");
  byId("key").hidden = currentKey() === null;
  drawChoices(sign.notFound ? known.similar.slice(0, MOST_SUGGESTED) : null);
}

function gaps(decision) {
  const gap = (side, headwayS, isAssumed) => {
    const size = headwayS === null ? "a bus" : minutes(headwayS);
    return headwayS !== null || isAssumed ? [`${size} ${side}${assumed(isAssumed)}`] : [];
  };
  const sides = [
    ...gap("ahead", decision.forward_headway_s, decision.leader_assumed),
    ...gap("behind", decision.backward_headway_s, decision.follower_assumed),
  ];
  const when = isHold(decision.hold_s) ? " before the hold" : "";
  return sides.length ? `Gaps${when}: ${sides.join(", ")}` : "";
}

/** For a number that is not known: the buses that it may have meant, and a way to type another. */
function drawChoices(similar) {
  const choices = (similar ?? []).map(({ vehicle_id: id }) => [`Is it ${id}?`, { vehicle: id }]);
  if (similar) choices.push(["Type the number again", {}]);
  const create = ([text, query]) =>
    Object.assign(html("a", "", text), { href: address("driver", query) });
  syncChildren(
    byId("choices"),
    choices,
    ([text]) => text,
    create,
    () => {},
  );
}

/** Browsers offer this over HTTPS only, and may refuse it on a low battery. */
async function keepScreenOn() {
  const lock = await navigator.wakeLock?.request("screen").catch(() => null);
  byId("may-sleep").hidden = Boolean(lock);
  lock?.addEventListener("release", () => (byId("may-sleep").hidden = false));
}

function follow() {
  byId("cab").hidden = false;
  setText(byId("vehicle"), busTitle(vehicleId));
  byId("change").href = address("driver");
  const prompt = new KeyPrompt(true);
  byId("key").addEventListener("click", () => prompt.open());
  const hurry = keepPolling(poll, POLL_MS);
  const startOver = (kept) => {
    Object.assign(known, NOTHING, kept);
    draw();
    hurry();
  };
  draw();
  setInterval(draw, DRAW_MS);
  keepScreenOn();
  onKeyChange(startOver);
  document.addEventListener("visibilitychange", () => {
    // A sleeping phone's timers stop, so its advice is of no known age. A command still stands.
    startOver({ out: known.out, trip: known.trip?.cancelled ? known.trip : null });
    keepScreenOn();
  });
}

function askForVehicle() {
  byId("choose").hidden = false;
  byId("vehicle-id").focus();
  byId("start").href = address("./");
  byId("choose").addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(address("driver", { vehicle: byId("vehicle-id").value.trim() }));
  });
}

if (vehicleId) follow();
else askForVehicle();
