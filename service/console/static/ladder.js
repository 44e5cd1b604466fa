// Draws one direction: its stops, the last hour's paths, and where its buses are now.

import { busState, drawCards, holdLeftS, placeCards, sum } from "./cards.js";
import { drawShapes, setAttributes, setText, shape } from "./dom.js";
import { holdsOf } from "./hold-log.js";
import { LINE_PX, namedRungs, widestName } from "./stop-names.js";
import { count, holdLength, routeBus, routeList } from "./words.js";

const HISTORY_S = 3600;
const TICK_S = 600;
const TALLEST_RUNG_PX = 48;
const SHORTEST_PX = 240;
/** In a narrower plot the cards come below the diagram, and not beside it. */
const NARROWEST_PX = 760;
const NARROW_HEIGHT_PX = 320;
const NAME_GAP_PX = 6;
const TRACK_PX = 13;
const SHARED_PX = 12;
const MARKER_PX = 18;
const TIE_PX = 66;
const CARDS_PX = 400;
const CARDS_SHARE = 0.5;
const MARGIN_PX = 20;
const PADDING_PX = 6;
const BETWEEN_PX = 8;
const CROWDED_CARD_PX = 29;
const SHAPES = {
  even: "M-8-6H8L0 8Z",
  gapped: "M-7-5H7L0 7Z",
  bunched: "M0-9 9 0 0 9-9 0Z",
  silent: "M-5-5 5 5M5-5-5 5",
};

const drawnFrames = new WeakMap();

/** Two directions get half each, unless one has more buses than fit in half and the other has not. */
export function shareHeight(directions, heightPx) {
  if (directions.length === 1) return [heightPx];
  const halfPx = (heightPx - BETWEEN_PX) / 2;
  const [first, second] = directions.map(({ buses }) => (buses.length + 1) * CROWDED_CARD_PX);
  const wantedPx = Math.max(first - halfPx, 0) - Math.max(second - halfPx, 0);
  const sparePx = Math.max(halfPx - Math.max(Math.min(first, second), SHORTEST_PX + 40), 0);
  const movedPx = Math.sign(wantedPx) * Math.min(Math.abs(wantedPx), sparePx);
  return directions.map((_, index) => halfPx + (index === 0 ? movedPx : -movedPx));
}

/** `roomPx` is the height that the section may take, unless its cards need more. */
export function drawDirection(section, direction, clock, roomPx) {
  const part = (selector) => section.querySelector(selector);
  const { buses, stops, tracks } = direction;
  const ends = [...new Set(tracks.map((track) => stops[track.at(-1)].name))].join(" / ");
  const towards = `${direction.loop ? "Loop from" : "To"} ${ends}`;
  setText(part(".towards"), towards);
  setText(part("small"), `${count(buses.length, "bus", "buses")} · headways before any hold`);

  const plot = part(".plot");
  const narrow = plot.clientWidth < NARROWEST_PX;
  plot.classList.toggle("narrow", narrow);
  const across = widthsFor(direction, plot.clientWidth, narrow);
  part("svg").setAttribute("width", across.width);
  const plotPx = narrow ? NARROW_HEIGHT_PX : roomPx - plot.offsetTop - PADDING_PX;
  const heights = drawCards(part(".cards"), direction, clock, narrow ? Infinity : plotPx);
  const scale = { ...across, ...heightsFor(stops, plotPx, narrow ? 0 : sum(heights)) };
  const label = `${towards}: time-space diagram and ladder. The buses are listed next.`;
  setAttributes(part("svg"), { height: scale.height, "aria-label": label });
  const frameKey = JSON.stringify([stops, tracks, scale.width, scale.height]);
  if (drawnFrames.get(section) !== frameKey) {
    drawnFrames.set(section, frameKey);
    drawShapes(part(".frame"), frame(direction, scale));
  }
  const wanted = buses.map((bus) => scale.y(bus.place));
  const centres = narrow ? [] : placeCards(part(".cards"), wanted, heights, scale.height);
  const spots = markerSpots(buses, scale);
  drawShapes(part(".times"), timeTicks(scale, clock));
  drawShapes(part(".trails"), [...trails(direction, scale), ...holdMarks(direction, scale)]);
  drawShapes(part(".markers"), [
    ...direction.corridors.flatMap((corridor) => sharedStreet(corridor, scale)),
    ...buses.flatMap((bus) => stretch(bus, buses, scale)),
    ...centres.map((centre, index) => tie(spots[index], centre, scale)),
    ...buses.map((bus, index) => marker(bus, spots[index], holdLeftS(bus, clock) > 0)),
  ]);
}

function widthsFor({ stops, tracks }, available, narrow) {
  const namesPx = Math.min(widestName(stops) + NAME_GAP_PX + 2, available * (narrow ? 0.4 : 0.2));
  const cardsPx = narrow ? 0 : Math.max(available * CARDS_SHARE, CARDS_PX);
  const rightPx = (tracks.length - 1) * TRACK_PX + (narrow ? 3 * MARKER_PX - 8 : TIE_PX);
  const historyPx = Math.max(available - namesPx - rightPx - cardsPx, 60);
  const nowX = Math.floor(namesPx + historyPx);
  return {
    width: nowX + rightPx,
    namesPx,
    x: (agoS) => nowX - (agoS / HISTORY_S) * historyPx,
    trackX: (track) => nowX + track * TRACK_PX,
  };
}

function heightsFor(stops, roomPx, cardsPx) {
  const tallestPx = stops.length * TALLEST_RUNG_PX + 2 * MARGIN_PX;
  const height = Math.max(Math.floor(Math.min(roomPx, tallestPx)), SHORTEST_PX, cardsPx);
  const step = (height - 2 * MARGIN_PX) / Math.max(stops.length - 1, 1);
  return { height, step, y: (rung) => MARGIN_PX + rung * step };
}

function frame(direction, { x, y, trackX, step, namesPx }) {
  const { stops, tracks } = direction;
  const closed = (rung) => (stops[rung].closed ? "closed" : "");
  const names = namedRungs(direction, step, namesPx - NAME_GAP_PX).flatMap(({ rung, lines }) => {
    const topY = y(rung) + 4 - ((lines.length - 1) * LINE_PX) / 2;
    const at = (n) => ({ x: namesPx - NAME_GAP_PX, y: topY + n * LINE_PX });
    const spans = lines.map((line, n) => shape("tspan", at(n), line));
    const name = shape("text", { "text-anchor": "end", class: closed(rung) }, spans);
    return [
      shape("line", { class: "grid", x1: namesPx, x2: x(0), y1: y(rung), y2: y(rung) }),
      name,
    ];
  });
  const rails = tracks.flatMap((rungs, track) => [
    ...rungs.slice(1).map((rung, link) => {
      const d = `M${trackX(track)} ${y(rungs[link])}V${y(rung)}`;
      return shape("path", { class: rung - rungs[link] > 1 ? "track bypass" : "track", d });
    }),
    ...rungs.map((rung) =>
      titled(
        shape("circle", { class: `stop ${closed(rung)}`, cx: trackX(track), cy: y(rung), r: 2.2 }),
        stops[rung].closed ? `${stops[rung].name}: closed` : stops[rung].name,
      ),
    ),
  ]);
  return [...names, ...rails];
}

function timeTicks({ x, height }, clock) {
  if (clock.nowMs === null) return [];
  const label = (agoS, text) =>
    shape("text", { x: x(agoS), y: height - 2, "text-anchor": "middle" }, text);
  const everyS = TICK_S * ([1, 2].find((ticks) => x(0) - x(ticks * TICK_S) >= 40) ?? 3);
  const marks = [label(0, "now")];
  for (let agoS = (clock.localMs(clock.nowMs) / 1000) % everyS; agoS < HISTORY_S; agoS += everyS) {
    marks.push(
      shape("path", { class: "grid", d: `M${x(agoS)} ${MARGIN_PX}V${height - MARGIN_PX}` }),
    );
    const time = clock.face(clock.nowMs - agoS * 1000 + 500).slice(0, 5);
    if (x(0) - x(agoS) > 32) marks.push(label(agoS, time));
  }
  return marks;
}

function trails(direction, { x, y }) {
  const buses = new Map(direction.buses.map((bus) => [bus.vehicle_id, bus]));
  return direction.trails.map(({ vehicle_id, current, rungs, ago_s }) => {
    const bus = current ? buses.get(vehicle_id) : null;
    const points = rungs.map((rung, n) => `${x(ago_s[n])},${y(rung)}`);
    if (bus && busState(bus) !== "silent") points.push(`${x(0)},${y(bus.place)}`);
    const className = `trail ${bus ? busState(bus) : "past"}`;
    return titled(
      shape("polyline", { class: className, points: points.join(" ") }),
      vehicle_id ?? "",
    );
  });
}

function holdMarks(direction, { x, y }) {
  return holdsOf(direction).map(({ vehicleId, rung, stop, agoS, holdS, issued }) => {
    // Its area follows the hold, so that many short ones do not hide the paths.
    const r = Math.min(0.45 * Math.sqrt(holdS), 5);
    const mark = shape("circle", { class: "held", cx: x(agoS), cy: y(rung), r });
    return titled(
      mark,
      `${vehicleId}: hold of ${holdLength(holdS)} at ${stop}${issued ? "" : ", not issued"}`,
    );
  });
}

/** The road between a bunched or gapped bus and its leader. */
function stretch(bus, buses, { trackX, y }) {
  const state = busState(bus);
  const leader = buses.find((other) => other.vehicle_id === bus.leader_id);
  if (!leader || leader.place < bus.place || !["bunched", "gapped"].includes(state)) return [];
  const d = `M${trackX(bus.track)} ${y(bus.place)}V${y(leader.place)}`;
  return [shape("path", { class: `stretch ${state}`, d })];
}

/** A band beside the stops that other routes serve too, with their buses on it. */
function sharedStreet({ rungs, routes, buses }, { trackX, y }) {
  const x = trackX(0) - SHARED_PX;
  const band = shape("path", { class: "shared", d: `M${x} ${y(rungs[0])}V${y(rungs[1])}` });
  const others = buses
    .filter((bus) => !bus.own)
    .map(({ vehicle_id: id, route_name: route, place, spacing }) => {
      const attributes = { class: `other ${spacing ?? "even"}`, "data-opens": id, r: 4 };
      return titled(shape("circle", { ...attributes, cx: x, cy: y(place) }), routeBus(route, id));
    });
  return [titled(band, `Shared with ${routeList(routes)}`), ...others];
}

/** A bus that would hide another stands beside it. */
function markerSpots(buses, { trackX, y }) {
  const spots = [];
  for (const bus of buses) {
    const lanes = [0, 1, 2].map((lane) => [trackX(bus.track) + lane * MARKER_PX, y(bus.place)]);
    const isFree = ([x1, y1]) => spots.every(([x2, y2]) => Math.hypot(x1 - x2, y1 - y2) > 11);
    spots.push(lanes.find(isFree) ?? lanes[0]);
  }
  return spots;
}

function tie([x, y], cardY, { width }) {
  return shape("path", {
    class: "tie",
    d: `M${x} ${y}H${width - 28}L${width - 6} ${cardY}H${width}`,
  });
}

function marker(bus, [x, y], holding) {
  const transform = `translate(${x} ${y})`;
  const attributes = { class: `bus ${busState(bus)}`, transform, "data-opens": bus.vehicle_id };
  return shape("g", attributes, [
    shape("title", {}, bus.vehicle_id),
    ...(holding ? [shape("circle", { class: "ring", r: 11 })] : []),
    shape("path", { class: "shape", d: SHAPES[busState(bus)] }),
  ]);
}

const titled = ({ tag, attributes }, title) => shape(tag, attributes, [shape("title", {}, title)]);
