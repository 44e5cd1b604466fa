// The driver's page: polls one bus's advice, and counts down on the service's clock.

import { Superseded, address, get, keepPolling, post } from "./api.js";
import { ServerClock } from "./clock.js";
import { byId, html, setText, syncChildren } from "./dom.js";
import { GoSignal } from "./go-signal.js";
import { KeyPrompt } from "./key-prompt.js";
import { currentKey, keyRefusal, onKeyChange } from "./keys.js";
import { chooseSign } from "./sign.js";
import { bothGaps, busTitle, isHold, labelledBus, orderWords, routeTitle } from "./words.js";

const POLL_MS = 1000;
const DRAW_MS = 200;
const MOST_SUGGESTED = 3;
const NOTHING = { bus: null, out: false, similar: [], role: undefined, failure: null };

/** As it was typed, until the service has said which bus that is. */
let vehicleId = new URLSearchParams(location.search).get("vehicle")?.trim();
const clock = new ServerClock();
const known = { ...NOTHING };
const goSignal = new GoSignal(byId("sound"));
let wasCountingDown = false;
let unsent = false;

/** The answer, or else the service's word that it does not know the bus. */
async function findBus() {
  try {
    return [await get("v1/vehicle", { vehicle_id: vehicleId }), null];
  } catch (error) {
    if (error.field !== "vehicle_id") throw error;
    return [null, error];
  }
}

async function poll() {
  try {
    if (known.role === undefined) known.role = (await get("v1/access")).role;
    const [bus, unknown] = await findBus();
    clock.set(bus?.now ?? null, bus?.clock);
    vehicleId = bus?.vehicle_id ?? vehicleId;
    const out = bus?.out_of_service ?? unknown.type === "vehicle_out";
    const found = unknown?.status === 404 ? await get("v1/vehicles", { search: vehicleId }) : null;
    Object.assign(known, { bus, out, similar: found?.vehicles ?? [], failure: unknown });
  } catch (error) {
    if (!(error instanceof Superseded)) known.failure = error;
  }
  draw();
}

/** It names the advice on the screen. If that has changed since, the button stays for the new. */
async function acknowledge() {
  const { stop_id, depart_at } = known.bus.decision;
  unsent = await post("v1/acknowledgements", { vehicle_id: vehicleId, stop_id, depart_at }).then(
    () => false,
    (error) => error.status !== 409,
  );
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
  const { bus } = known;
  const route = bus && routeTitle(bus.route_name || bus.route_id);
  setText(byId("vehicle"), bus ? labelledBus(bus) : busTitle(vehicleId));
  setText(byId("trip"), bus ? `${route} to ${bus.destination}` : "");
  setText(byId("orders"), bus && !known.out ? orderWords(bus).join(" ") : "");
  const before = isHold(bus?.decision?.hold_s) ? " before the hold" : "";
  setText(byId("gaps"), sign.live && bus.gaps_stop ? `Gaps${before}: ${bothGaps(bus)}` : "");
  byId("key").hidden = currentKey() === null;
  drawAcknowledgement(Boolean(sign.asks) && known.role !== "viewer");
  drawChoices(sign.notFound ? known.similar.slice(0, MOST_SUGGESTED) : null);
}

function drawAcknowledgement(asks) {
  const [button, seen] = [byId("acknowledge"), Boolean(known.bus?.acknowledged_at)];
  unsent &&= asks && !seen;
  [button.hidden, button.disabled] = [!asks, seen];
  setText(button, seen ? "✓ Control knows" : unsent ? "Not sent. Tap again" : "Got it");
}

/** For a number that is not known: the buses that it may have meant, and a way to type another. */
function drawChoices(similar) {
  const choices = (similar ?? []).map(({ vehicle_id: id, label }) => [
    `Is it ${label ? `${label} (${id})` : id}?`,
    { vehicle: id },
  ]);
  if (similar) choices.push(["Type the number again", {}]);
  const create = ([text, query]) =>
    Object.assign(html("a", "", text), { href: address("driver", query) });
  syncChildren(byId("choices"), choices, ([text]) => text, create);
}

/** Browsers offer this over HTTPS only, and may refuse it on a low battery. */
async function keepScreenOn() {
  const lock = await navigator.wakeLock?.request("screen").catch(() => null);
  byId("may-sleep").hidden = Boolean(lock);
  lock?.addEventListener("release", () => (byId("may-sleep").hidden = false));
}

function follow() {
  byId("cab").hidden = false;
  byId("change").href = address("driver");
  const prompt = new KeyPrompt({ shown: true, roles: ["driver", "viewer", "dispatcher"] });
  byId("key").addEventListener("click", () => prompt.open());
  const hurry = keepPolling(poll, POLL_MS);
  byId("acknowledge").addEventListener("click", () => acknowledge().then(hurry));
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
    startOver({ out: known.out, bus: known.bus?.cancelled ? known.bus : null });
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
