// Chooses which stops to name beside a diagram, and breaks long names into lines.

export const LINE_PX = 12;
const APART_PX = 3;

const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text) {
  ruler.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

export const widestName = (stops) => Math.ceil(Math.max(...stops.map(({ name }) => widthOf(name))));

/** As many as there is room to name, with each track's ends first: a rung and its lines each. */
export function namedRungs({ stops, tracks }, stepPx, widthPx) {
  const named = [];
  const ends = tracks.flatMap((rungs) => [rungs[0], rungs.at(-1)]);
  for (const rung of [...ends, ...stops.keys()]) {
    const lines = wrap(stops[rung].name, widthPx);
    const isClear = (other) =>
      Math.abs(other.rung - rung) * stepPx >=
      ((other.lines.length + lines.length) * LINE_PX) / 2 + APART_PX;
    if (named.every(isClear)) named.push({ rung, lines });
  }
  return named;
}

/** Between words, or within one that is too long for a line. */
function wrap(name, widthPx) {
  const pieces = name
    .split(/(?<=\s)/)
    .flatMap((word) => (widthOf(word) > widthPx ? [...word] : [word]));
  const lines = [""];
  for (const piece of pieces) {
    if (widthOf((lines.at(-1) + piece).trimEnd()) > widthPx) lines.push(piece);
    else lines[lines.length - 1] += piece;
  }
  return lines;
}
