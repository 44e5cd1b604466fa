// All about one bus: its gaps and advice, its commands, and the way to its driver's page.

import { address, get } from "./api.js";
import { adviceNow, headway } from "./cards.js";
import { byId, html, setText, svg, syncChildren } from "./dom.js";
import {
  busTitle,
  capital,
  duration,
  gapWords,
  holdLength,
  isAdvised,
  isHold,
  routeTitle,
} from "./words.js";

const QUIET_ZONE = 4;

export class BusPanel {
  #dialog = byId("bus");
  #vehicleId = null;
  #trip = null;
  #out = false;
  #coded = false;

  get isOpen() {
    return this.#dialog.open;
  }

  /** The route that the bus is on, once that is known. */
  get routeId() {
    return this.isOpen ? (this.#trip?.route_id ?? null) : null;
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
    [this.#vehicleId, this.#trip, this.#out, this.#coded] = [null, null, false, false];
    for (const id of ["bus-title", "bus-facts", "qr-code", "driver-link"])
      byId(id).replaceChildren();
    for (const button of byId("bus-commands").children) button.hidden = true;
  }

  async poll() {
    const vehicleId = this.#vehicleId;
    if (!this.isOpen) return;
    let [trip, out] = [null, false];
    try {
      trip = await get("v1/vehicle", { vehicle_id: vehicleId });
      out = trip.out_of_service;
    } catch (error) {
      if (error.status !== 404) throw error;
      out = error.type === "vehicle_out";
    }
    const code = this.#coded ? null : await qrCode(byId("driver-link").href);
    if (vehicleId !== this.#vehicleId) return;
    if (code) byId("qr-code").replaceChildren(code);
    [this.#trip, this.#out, this.#coded] = [trip, out, true];
  }

  /** `ladder` may be of another route, or lack the bus. */
  draw(ladder, commands, clock) {
    if (!this.isOpen || !this.#coded) return;
    const [vehicleId, trip] = [this.#vehicleId, this.#trip];
    const buses = ladder?.directions.flatMap((direction) => direction.buses) ?? [];
    const bus = buses.find((each) => each.vehicle_id === vehicleId);
    const facts = [...tripFacts(trip, this.#out, clock), ...(bus ? adviceFacts(bus, clock) : [])];
    const create = ([name]) => {
      const row = html("div");
      row.append(html("dt", "", name), html("dd"));
      return row;
    };
    const update = (row, [, value]) => setText(row.lastChild, value);
    syncChildren(byId("bus-facts"), facts, ([name]) => name, create, update);

    const [vehicleButton, tripButton] = byId("bus-commands").children;
    const [text, type] = this.#out
      ? ["Return to service", "return_vehicle"]
      : ["Take out of service", "remove_vehicle"];
    commands.offer(vehicleButton, text, { type, vehicle_id: vehicleId });
    const [tripText, tripType] = trip?.cancelled
      ? ["Reinstate its trip", "reinstate_trip"]
      : ["Cancel its trip", "cancel_trip"];
    commands.offer(tripButton, tripText, trip?.run ? { type: tripType, ...trip.run } : null);
  }
}

function tripFacts(trip, out, clock) {
  const state = out ? [["State", "Out of service"]] : [];
  if (trip === null) return [...state, ["Last report", "None lately"]];
  const ago = duration(Math.max(-clock.secondsUntil(trip.reported_at), 0));
  const name = `${routeTitle(trip.route_name || trip.route_id)} to ${trip.destination}`;
  return [
    ...state,
    ["Trip", `${name} (${trip.trip_id})${trip.cancelled ? ", cancelled" : ""}`],
    ["Last report", `At ${trip.stop_name}, ${ago} ago`],
  ];
}

function adviceFacts(bus, clock) {
  const { decision } = bus;
  if (bus.out_of_service) return [];
  const leader = bus.leader_id === null || bus.silent ? "" : `, behind ${bus.leader_id}`;
  const facts = [
    ["Measured at that stop", `${headway(bus)[0]}${leader}`],
    ["Advice", adviceNow(bus, clock)],
  ];
  if (decision === null || !isAdvised(decision)) return facts;
  const gaps = `${gapWords(decision, "ahead")}, ${gapWords(decision, "behind")}`;
  const when = decision.provisional ? `Forecast for ${bus.advice_stop}` : "Before any hold";
  facts.push([when, capital(gaps)]);
  if (isHold(Math.abs(decision.calibrated_s - decision.hold_s)) && decision.calibrated_s > 0) {
    facts.push(["The model asked for", holdLength(decision.calibrated_s)]);
  }
  return facts;
}

async function qrCode(text) {
  const rows = await get("v1/qr-code", { address: text }).then(
    (code) => code.rows,
    (error) => (error.status === 422 ? null : Promise.reject(error)),
  );
  if (rows === null) return html("p", "", "This address is too long for a QR code.");
  const size = rows.length + 2 * QUIET_ZONE;
  const squares = rows.flatMap((row, y) =>
    [...row].flatMap((dark, x) => (dark === "1" ? [`M${x} ${y}h1v1h-1z`] : [])),
  );
  const code = svg("svg", {
    viewBox: `${-QUIET_ZONE} ${-QUIET_ZONE} ${size} ${size}`,
    role: "img",
    "aria-label": "QR code of the driver's page",
  });
  code.append(svg("path", { d: squares.join("") }));
  return code;
}
