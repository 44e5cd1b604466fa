// Draws one direction: its stops, the last hour's paths, and where its buses are now.

import { CARD_PX, busState, drawCards, holdLeftS, spread } from "./cards.js";
import { patchChildren, setAttributes, setText, svg } from "./dom.js";
import { holdsOf } from "./hold-log.js";
import { count, duration } from "./words.js";

const HISTORY_S = 3600;
const TICK_S = 600;
const RUNG_PX = 9;
const SHORTEST_PX = 200;
const TALLEST_PX = 560;
const LABEL_PX = 15;
const TRACK_PX = 13;
const NAMES_PX = 190;
const MARKER_PX = 18;
const TIE_PX = 66;
const CARDS_PX = 510;
const MARGIN_PX = 20;
const SHAPES = {
  even: "M-8-6H8L0 8Z",
  gapped: "M-7-5H7L0 7Z",
  bunched: "M0-9 9 0 0 9-9 0Z",
  silent: "M-5-5 5 5M5-5-5 5",
};

const drawnFrames = new WeakMap();

export function drawDirection(section, direction, clock) {
  const part = (selector) => section.querySelector(selector);
  const { buses, stops, tracks } = direction;
  const ends = [...new Set(tracks.map((track) => stops[track.at(-1)].name))].join(" / ");
  const towards = `${direction.loop ? "Loop from" : "To"} ${ends}`;
  setText(part(".towards"), towards);
  setText(part("small"), count(buses.length, "bus", "buses"));

  const scale = scaleFor(direction, part(".plot").clientWidth);
  const label = `${towards}: time-space diagram and ladder. The buses are listed next.`;
  setAttributes(part("svg"), { width: scale.width, height: scale.height, "aria-label": label });
  const frameKey = JSON.stringify([stops, tracks, scale.width, scale.height]);
  if (drawnFrames.get(section) !== frameKey) {
    drawnFrames.set(section, frameKey);
    part(".frame").replaceChildren(...frame(direction, scale));
  }
  const centres = spread(
    buses.map((bus) => scale.y(bus.place)),
    scale.height,
  );
  const spots = markerSpots(buses, scale);
  patchChildren(part(".times"), timeTicks(scale, clock));
  patchChildren(part(".trails"), [...trails(direction, scale), ...holdMarks(direction, scale)]);
  patchChildren(part(".markers"), [
    ...buses.flatMap((bus) => stretch(bus, buses, scale)),
    ...spots.map((spot, index) => tie(spot, centres[index], scale)),
    ...buses.map((bus, index) => marker(bus, spots[index], holdLeftS(bus, clock) > 0)),
  ]);
  drawCards(part(".cards"), direction, centres, clock);
}

function scaleFor({ buses, stops, tracks }, available) {
  const rungsPx = Math.min(Math.max(stops.length * RUNG_PX, SHORTEST_PX), TALLEST_PX);
  const height = Math.max(rungsPx + 2 * MARGIN_PX, buses.length * CARD_PX);
  const step = (height - 2 * MARGIN_PX) / Math.max(stops.length - 1, 1);
  const tracksPx = (tracks.length - 1) * TRACK_PX;
  const historyPx = Math.max(available - NAMES_PX - tracksPx - TIE_PX - CARDS_PX, 140);
  const nowX = NAMES_PX + historyPx;
  return {
    width: nowX + tracksPx + TIE_PX,
    height,
    step,
    x: (agoS) => nowX - (agoS / HISTORY_S) * historyPx,
    y: (rung) => MARGIN_PX + rung * step,
    trackX: (track) => nowX + track * TRACK_PX,
  };
}

function frame({ stops, tracks }, { x, y, trackX, step }) {
  const names = namedRungs(stops.length, tracks, step).flatMap((rung) => [
    svg("line", { class: "grid", x1: NAMES_PX, x2: x(0), y1: y(rung), y2: y(rung) }),
    titled(
      svg(
        "text",
        { x: NAMES_PX - 6, y: y(rung) + 4, "text-anchor": "end" },
        short(stops[rung].name),
      ),
      stops[rung].name,
    ),
  ]);
  const rails = tracks.flatMap((rungs, track) => [
    ...rungs.slice(1).map((rung, link) => {
      const d = `M${trackX(track)} ${y(rungs[link])}V${y(rung)}`;
      return svg("path", { class: rung - rungs[link] > 1 ? "track bypass" : "track", d });
    }),
    ...rungs.map((rung) =>
      titled(
        svg("circle", { class: "stop", cx: trackX(track), cy: y(rung), r: 2.2 }),
        stops[rung].name,
      ),
    ),
  ]);
  return [...names, ...rails];
}

/** As many as there is room to name, with each track's ends first. */
function namedRungs(total, tracks, step) {
  const named = [];
  const ends = tracks.flatMap((rungs) => [rungs[0], rungs.at(-1)]);
  for (const rung of [...ends, ...Array(total).keys()]) {
    if (named.every((other) => Math.abs(other - rung) * step >= LABEL_PX)) named.push(rung);
  }
  return named;
}

function timeTicks({ x, height }, clock) {
  if (clock.nowMs === null) return [];
  const label = (agoS, text) =>
    svg("text", { x: x(agoS), y: height - 2, "text-anchor": "middle" }, text);
  const everyS = x(0) - x(TICK_S) < 40 ? 2 * TICK_S : TICK_S;
  const marks = [label(0, "now")];
  for (let agoS = (clock.localMs(clock.nowMs) / 1000) % everyS; agoS < HISTORY_S; agoS += everyS) {
    marks.push(svg("path", { class: "grid", d: `M${x(agoS)} ${MARGIN_PX}V${height - MARGIN_PX}` }));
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
    if (bus && !bus.silent) points.push(`${x(0)},${y(bus.place)}`);
    const className = `trail ${bus ? busState(bus) : "past"}`;
    return titled(
      svg("polyline", { class: className, points: points.join(" ") }),
      vehicle_id ?? "",
    );
  });
}

function holdMarks(direction, { x, y }) {
  return holdsOf(direction).map(({ vehicleId, rung, stop, agoS, holdS }) => {
    // Its area follows the hold, so that many short ones do not hide the paths.
    const r = Math.min(0.45 * Math.sqrt(holdS), 5);
    const mark = svg("circle", { class: "held", cx: x(agoS), cy: y(rung), r });
    return titled(mark, `${vehicleId}: hold of ${duration(holdS)} at ${stop}`);
  });
}

/** The road between a bunched or gapped bus and its leader. */
function stretch(bus, buses, { trackX, y }) {
  const state = busState(bus);
  const leader = buses.find((other) => other.vehicle_id === bus.leader_id);
  if (!leader || leader.place < bus.place || !["bunched", "gapped"].includes(state)) return [];
  const d = `M${trackX(bus.track)} ${y(bus.place)}V${y(leader.place)}`;
  return [svg("path", { class: `stretch ${state}`, d })];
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
  return svg("path", {
    class: "tie",
    d: `M${x} ${y}H${width - 28}L${width - 6} ${cardY}H${width}`,
  });
}

function marker(bus, [x, y], holding) {
  const transform = `translate(${x} ${y})`;
  const group = svg("g", { class: `bus ${busState(bus)}`, transform });
  if (holding) group.append(svg("circle", { class: "ring", r: 11 }));
  group.append(svg("path", { class: "shape", d: SHAPES[busState(bus)] }));
  return titled(group, bus.vehicle_id);
}

function titled(element, title) {
  element.append(svg("title", {}, title));
  return element;
}

const ruler = document.createElement("canvas").getContext("2d");

function short(name) {
  ruler.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  const letters = [...name.slice(0, 80)];
  let text = letters.join("");
  while (ruler.measureText(text).width > NAMES_PX - 6) {
    letters.pop();
    text = `${letters.join("")}…`;
  }
  return text;
}
