// All about one bus: its gaps and advice, its commands, and the way to its driver's page.

import { address, get } from "./api.js";
import { adviceNow, headway, isWithdrawn } from "./cards.js";
import { tripCommand } from "./commands.js";
import { byId, drawShapes, html, setText, shape, syncChildren } from "./dom.js";
import {
  bothGaps,
  busTitle,
  capital,
  duration,
  gapWords,
  holdLength,
  isAdvised,
  isHold,
  labelledBus,
  minuteOf,
  orderWords,
  reliefWords,
  routeTitle,
  timeOf,
} from "./words.js";

const QUIET_ZONE = 4;
const NO_REPORT = ["Last report", "None lately"];

export class BusPanel {
  #dialog = byId("bus");
  #vehicleId = null;
  #bus = null;
  #out = false;
  #coded = false;

  get isOpen() {
    return this.#dialog.open;
  }

  /** The route that the bus is on, once that is known. */
  get routeId() {
    return this.isOpen ? (this.#bus?.route_id ?? null) : null;
  }

  open(vehicleId) {
    this.forget();
    this.#vehicleId = vehicleId;
    const link = byId("driver-link");
    link.href = address("driver", { vehicle: vehicleId });
    setText(link, link.href);
    setText(byId("bus-title"), busTitle(vehicleId));
    byId("only-here").hidden = !/^(localhost|127\..*|\[::1\])$/.test(location.hostname);
    this.#dialog.showModal();
  }

  forget() {
    this.#dialog.close();
    [this.#vehicleId, this.#bus, this.#out, this.#coded] = [null, null, false, false];
    for (const id of ["bus-title", "bus-facts", "bus-commands", "qr-code", "driver-link"]) {
      byId(id).replaceChildren();
    }
  }

  async poll() {
    const vehicleId = this.#vehicleId;
    if (!this.isOpen) return;
    let [bus, out] = [null, false];
    try {
      bus = await get("v1/vehicle", { vehicle_id: vehicleId });
      out = bus.out_of_service;
    } catch (error) {
      if (error.status !== 404) throw error;
      out = error.type === "vehicle_out";
    }
    const code = this.#coded ? null : await qrCode(byId("driver-link").href);
    if (vehicleId !== this.#vehicleId) return;
    if (code) drawShapes(byId("qr-code"), code);
    if (code) byId("no-qr-code").hidden = code.length > 0;
    [this.#bus, this.#out, this.#coded] = [bus, out, true];
  }

  draw(commands, clock) {
    if (!this.isOpen || !this.#coded) return;
    const [vehicleId, bus] = [this.#vehicleId, this.#bus];
    if (bus) setText(byId("bus-title"), labelledBus(bus));
    const facts = [
      ["State", this.#out && "Out of service"],
      ...(bus ? [...tripFacts(bus, clock), ...adviceFacts(bus, clock)] : [NO_REPORT]),
    ];
    const create = ([name]) => {
      const row = html("div");
      row.append(html("dt", "", name), html("dd"));
      return row;
    };
    const update = (row, [, value]) => setText(row.lastChild, value);
    const known = facts.filter(([, value]) => value);
    syncChildren(byId("bus-facts"), known, ([name]) => name, create, update);
    commands.offerAll(byId("bus-commands"), busCommands(vehicleId, bus, this.#out));
  }
}

/** The panel's buttons, as `Commands.offerAll` takes them. */
function busCommands(vehicleId, bus, out) {
  const [text, type] = out
    ? ["Return to service", "return_vehicle"]
    : ["Take out of service", "remove_vehicle"];
  const onTrip = (trip, which) => {
    if (!trip?.run) return null;
    const { verb, command, question } = tripCommand(trip, trip.starts_at);
    return { text: `${verb} ${which}`, command, question };
  };
  const named = { vehicle_id: vehicleId };
  const plain = (words, given) => ({ text: words, command: { type: given, ...named } });
  const running = bus !== null && !out && !isWithdrawn(bus);
  const hold = {
    ...plain("Hold", "hold_vehicle"),
    question: `Hold ${busTitle(vehicleId)}`,
    fields: [{ kind: "minutes", name: "hold_s", label: "Minutes" }],
  };
  const options = (bus?.stops_ahead ?? []).map((stop) => [stop.stop_id, stop.name]);
  const turn = {
    ...plain("Turn short", "short_turn"),
    question: `Turn ${busTitle(vehicleId)} short`,
    fields: [{ kind: "choice", name: "stop_id", label: "Last stop", options }],
  };
  const held = bus?.decision?.reason === "dispatcher";
  const directing = [
    held ? plain("Release", "release_vehicle") : hold,
    bus?.turns_at ? plain("End its short turn", "end_short_turn") : options.length ? turn : null,
    bus?.paused ? plain("Resume its advice", "resume") : plain("Pause its advice", "pause"),
  ];
  return [
    ...directing.map((offer) => (running ? offer : null)),
    plain(text, type),
    onTrip(bus, "its trip"),
    onTrip(bus?.next_trip, "its next trip"),
  ];
}

function tripFacts(bus, clock) {
  const ago = duration(Math.max(-clock.secondsUntil(bus.reported_at), 0));
  const words = (trip) =>
    `${minuteOf(trip.starts_at)} from ${trip.origin} to ${trip.destination} (${trip.trip_id})` +
    (trip.cancelled ? ", cancelled" : "");
  return [
    ["Trip", `${routeTitle(bus.route_name || bus.route_id)}, the ${words(bus)}`],
    ["Next trip", bus.next_trip && `The ${words(bus.next_trip)}`],
    ["Orders", orderWords(bus).join(" ")],
    ["Relief", bus.relief && reliefWords(bus.relief)],
    ["Last report", `At ${bus.stop_name}, ${ago} ago`],
  ];
}

function adviceFacts(bus, clock) {
  const { decision, acknowledged_at: acknowledgedAt } = bus;
  if (isWithdrawn(bus)) return [];
  const leader = bus.leader_id === null ? "" : `, behind ${bus.leader_id}`;
  const facts = [
    ["Headway", `${headway(bus)[0]}${leader}`],
    ["Gaps", bus.gaps_stop && `${capital(bothGaps(bus))}, at ${bus.gaps_stop}`],
    ["Advice", adviceNow(bus, clock)],
    ["Driver", acknowledgedAt && `Saw this advice at ${timeOf(acknowledgedAt)}`],
  ];
  if (!isAdvised(decision)) return facts;
  const cut =
    isHold(Math.abs(decision.calibrated_s - decision.hold_s)) && decision.calibrated_s > 0;
  const elsewhere = !bus.standing && (decision.next_trip_id || bus.advice_stop !== bus.gaps_stop);
  const place = decision.next_trip_id ? "On its next trip" : "Further on";
  const gaps =
    `${gapWords(decision.forward_headway_s, "ahead", decision.leader_assumed)} and ` +
    gapWords(decision.backward_headway_s, "behind", decision.follower_assumed);
  return [
    ...facts,
    [place, elsewhere && `At ${bus.advice_stop}, the advice expects ${gaps}`],
    ["The model asked for", cut && holdLength(decision.calibrated_s)],
  ];
}

/** No shape, if the text is too long for a code. */
async function qrCode(text) {
  const rows = await get("v1/qr-code", { address: text }).then(
    (code) => code.rows,
    (error) => (error.status === 422 ? null : Promise.reject(error)),
  );
  if (rows === null) return [];
  const size = rows.length + 2 * QUIET_ZONE;
  const squares = rows.flatMap((row, y) =>
    [...row].flatMap((dark, x) => (dark === "1" ? [`M${x} ${y}h1v1h-1z`] : [])),
  );
  const attributes = {
    viewBox: `${-QUIET_ZONE} ${-QUIET_ZONE} ${size} ${size}`,
    role: "img",
    "aria-label": "QR code of the driver's page",
  };
  return [shape("svg", attributes, [shape("path", { d: squares.join("") })])];
}
