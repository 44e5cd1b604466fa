// The driver's page: polls one bus's advice, and counts down on the service's clock.

import { address, get, keepPolling, needsKey } from "./api.js";
import { ServerClock } from "./clock.js";
import { byId, setText } from "./dom.js";
import { KeyPrompt } from "./key-prompt.js";
import { chooseSign } from "./sign.js";
import { assumed, minutes } from "./words.js";

const POLL_MS = 1000;
const DRAW_MS = 200;

const vehicleId = new URLSearchParams(location.search).get("vehicle");
const clock = new ServerClock();
const known = { advice: null, trip: null, failure: null };

async function poll(prompt) {
  if (prompt.open) return;
  try {
    const advice = await get("v1/advice", { vehicle_id: vehicleId });
    clock.set(advice.now, advice.clock);
    if (advice.reported_at !== known.advice?.reported_at || known.failure) {
      known.trip = await get("v1/vehicle", { vehicle_id: vehicleId });
    }
    Object.assign(known, { advice, failure: null });
  } catch (error) {
    known.failure = error;
    if (needsKey(error)) prompt.ask(error);
  }
  draw();
}

function draw() {
  const sign = chooseSign(known, clock);
  byId("sign").className = sign.tone;
  for (const part of ["order", "countdown", "note", "stop"]) setText(byId(part), sign[part] ?? "");
  setText(byId("clock"), sign.live ? clock.face() : "");
  const { trip, advice } = known;
  setText(byId("trip"), trip ? `Route ${trip.route_name} to ${trip.destination}` : "");
  const gap = (words, headwayS, isAssumed) => {
    const size = headwayS === null ? "" : ` ${minutes(headwayS)}`;
    return size || isAssumed ? [`${words}${size}${assumed(isAssumed)}`] : [];
  };
  const gaps = sign.live
    ? [
        ...gap("Bus ahead", advice.decision.forward_headway_s, advice.decision.leader_assumed),
        ...gap("Bus behind", advice.decision.backward_headway_s, advice.decision.follower_assumed),
      ]
    : [];
  setText(byId("gaps"), gaps.join("\n"));
}

/** Browsers offer this over HTTPS only, and may refuse it on a low battery. */
function keepScreenOn() {
  navigator.wakeLock?.request("screen").catch(() => {});
}

function follow() {
  byId("cab").hidden = false;
  setText(byId("vehicle"), `Vehicle ${vehicleId}`);
  byId("change").href = address("driver");
  const prompt = new KeyPrompt(() => hurry());
  const hurry = keepPolling(() => poll(prompt), POLL_MS);
  draw();
  setInterval(draw, DRAW_MS);
  keepScreenOn();
  document.addEventListener("visibilitychange", () => {
    // A sleeping phone's timers stop, so what was known is of no known age.
    known.advice = null;
    draw();
    hurry();
    keepScreenOn();
  });
}

function askForVehicle() {
  byId("choose").hidden = false;
  byId("choose").addEventListener("submit", (event) => {
    event.preventDefault();
    location.assign(address("driver", { vehicle: byId("vehicle-id").value.trim() }));
  });
}

if (vehicleId) follow();
else askForVehicle();
