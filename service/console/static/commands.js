// Sends a dispatcher's commands, asking first where one is wide, and lists those in force.

import { Refused, post } from "./api.js";
import { askAbout } from "./command-form.js";
import { byId, fromTemplate, html, setText, syncChildren } from "./dom.js";
import { busTitle, duration, minuteOf, minutes, onTheClock, stopList } from "./words.js";

const FAILURE_SHOWN_MS = 30_000;
const DAY_MS = 86_400_000;

const NO_OFFER = { text: "", command: null };
const SUBJECT = [
  ...["route_id", "direction_id", "trip_id", "service_date", "start_time"],
  ...["vehicle_id", "stop_ids"],
];

const CONSEQUENCES = {
  pause: "No bus on any route will be held until holding is resumed.",
  resume: "Every route will be advised again, also those that were paused one by one.",
  start_shadow: "Advice on every route will be worked out and recorded, but given to no driver.",
  end_shadow: "Drivers will get advice again, also on routes put in shadow mode one by one.",
  cancel_trip: "Its driver is told to contact control, and riders' apps show it as cancelled.",
  close_stops: "No bus is advised at them, and riders' apps show them as skipped.",
  hold_vehicle: "Where it stands, or else at its next stop. No limit shortens the hold.",
  short_turn: "Its trip ends there, and its trip back begins across the street.",
  assign_vehicle: "The bus takes over this trip and the rest of its block.",
};
const UNDO = {
  pause: ["resume", "Resume"],
  start_shadow: ["end_shadow", "End"],
  cancel_trip: ["reinstate_trip", "Reinstate"],
  reinstate_trip: ["cancel_trip", "Cancel"],
  remove_vehicle: ["return_vehicle", "Return"],
  close_stops: ["open_stops", "Open"],
  hold_vehicle: ["release_vehicle", "Release"],
  short_turn: ["end_short_turn", "End"],
  assign_vehicle: ["unassign_vehicle", "Unassign"],
};

export class Commands {
  /** Whether this page's key may give commands. */
  allowed = false;
  #afterwards;
  #clock;
  /** The offers that await an answer, and the last of their requests, which go in turn. */
  #sending = new Set();
  #sent = Promise.resolve();
  /** The last command, if it may not have been obeyed. */
  #failed = null;

  constructor(afterwards, clock) {
    [this.#afterwards, this.#clock] = [afterwards, clock];
  }

  /** Why the last command may not have been obeyed. */
  get failure() {
    const recent = this.#failed && performance.now() - this.#failed.atMs < FAILURE_SHOWN_MS;
    return recent ? this.#failed.words : null;
  }

  /** A command whose answer was lost is no trouble once it is seen to have been obeyed. */
  review({ commands }) {
    if (!this.#failed?.unanswered) return;
    const { type, ...about } = this.#failed.command;
    const isAbout = ({ command }) => isSame(command, about);
    const types = commands.filter(isAbout).map(({ command }) => command.type);
    const undoes = Object.keys(UNDO).find((given) => UNDO[given][0] === type);
    // A cancellation also undoes a reinstatement, but always stands itself.
    const lifted = undoes && type !== "cancel_trip" && !types.includes(undoes);
    if (types.includes(type) || lifted) this.#failed = null;
  }

  /**
   * Makes a button give a command, or hides it if that is null. `name` says in full what it does,
   * and `question` is what is asked first, where a command is wide or needs its `fields` filled in.
   */
  offer(button, { text, command, name = text, question = name, fields }) {
    button.hidden = !this.allowed || command === null;
    setText(button, text);
    button.ariaLabel = name;
    // By a double click's second half, the button may say the opposite, or be another's.
    button.onclick = (event) => event.detail <= 1 && this.#give(command, question, fields);
  }

  /** A button for each offer that is not null. One keeps its place, and so the focus, when undone. */
  offerAll(parent, offers) {
    const update = (button, offer) => this.offer(button, offer ?? NO_OFFER);
    syncChildren(
      parent,
      offers,
      (_, place) => place,
      () => html("button"),
      update,
    );
  }

  async #give(offered, name, fields) {
    const key = JSON.stringify(offered);
    if (this.#sending.has(key)) return;
    const { type } = offered;
    const asks = fields || Object.keys(offered).length === 1 || type === "cancel_trip";
    const form = { question: name, consequence: CONSEQUENCES[type], fields, lasts: type in UNDO };
    const command = asks ? await askAbout({ ...form, command: offered }, this.#clock) : offered;
    if (command === null) return;
    const fail = (error) => {
      const unanswered = !(error instanceof Refused);
      const words = unanswered
        ? `"${name}" got no answer. Check the commands in force.`
        : `"${name}" was refused: ${error.message}.`;
      this.#failed = { command, unanswered, words, atMs: performance.now() };
    };
    this.#sending.add(key);
    this.#failed = null;
    this.#sent = this.#sent.then(() => post("v1/commands", command)).catch(fail);
    await this.#sent;
    this.#sending.delete(key);
    this.#afterwards();
  }

  /** The buttons that pause and shadow a ladder's route and close its stops. Null: every route. */
  offerForRoutes(buttons, ladder, overview) {
    const [what, scope] = ladder ? ["this route", { route_id: ladder.route_id }] : ["all routes"];
    const words = (verb) => ({ text: `${verb} ${what}` });
    this.offerAll(buttons, [
      toggle(overview, { type: "pause", ...scope }, words("Pause"), words("Resume")),
      toggle(overview, { type: "start_shadow", ...scope }, words("Shadow"), words("End shadow on")),
      ladder && detour(ladder),
    ]);
  }

  /** The button that pauses one of a route's two directions. */
  offerForDirection(button, ladder, { direction_id: directionId, stops }, overview) {
    const words = (text) => ({ text, name: `${text} buses to ${stops.at(-1).name}` });
    const pause = { type: "pause", route_id: ladder.route_id, direction_id: directionId };
    const oneOfTwo = directionId !== null && ladder.directions.length > 1;
    const offer = oneOfTwo && toggle(overview, pause, words("Pause"), words("Resume"));
    this.offer(button, offer || NO_OFFER);
  }

  drawList(overview, routeName, clock) {
    const { commands, command_count: total } = overview;
    setText(byId("commands-title"), `Commands in force (${total})`);
    const unlisted =
      total > commands.length ? `${total - commands.length} more are not listed.` : "";
    setText(byId("commands-note"), total ? unlisted : "None.");
    const update = (item, standing) => {
      const { command } = standing;
      const what = describe(standing, routeName);
      setText(item.querySelector("strong"), what);
      setText(item.querySelector(".origin"), origin(standing, clock));
      setText(item.querySelector(".detail"), detail(standing, routeName, clock));
      setText(item.querySelector(".note"), command.note ?? "");
      const [type, text] = UNDO[command.type];
      const [undoing, editing] = item.querySelectorAll("button");
      const fixed = isOverridden(overview, command) || (command.source && type === "open_stops");
      const undo = fixed ? null : { type, ...subject(command) };
      this.offer(undoing, { text, command: undo, name: `${text}: ${what}` });
      // It is given again, which would start a hold again too.
      const editable = !command.source && !command.overrules && command.type !== "hold_vehicle";
      const edit = { text: "Note", name: `Change the note or the time it ends: ${what}` };
      this.offer(editing, { ...edit, command: editable ? command : null, fields: [] });
    };
    const keyOf = ({ command }) => JSON.stringify(command);
    const list = byId("commands");
    const hadFocus = list.contains(document.activeElement);
    syncChildren(list, commands, keyOf, () => fromTemplate("command"), update);
    // Not the next row's button, where a second Enter would undo that command too.
    if (hadFocus && !list.contains(document.activeElement)) list.parentElement.focus();
  }
}

/** What cancels or reinstates a trip. The question names it, since a bus has several. */
export function tripCommand({ run, origin, destination, cancelled }, startsAt) {
  const [verb, type] = cancelled ? ["Reinstate", "reinstate_trip"] : ["Cancel", "cancel_trip"];
  const name = `${verb} the ${minuteOf(startsAt)} from ${origin}`;
  const question = `${name} to ${destination} (trip ${run.trip_id})`;
  return { verb, command: { type, ...run }, name, question };
}

/** What gives a trip another bus. */
export function assignment({ run, origin, destination }, startsAt) {
  const name = `Assign a bus to the ${minuteOf(startsAt)} from ${origin}`;
  return {
    text: "Assign",
    name,
    question: `${name} to ${destination} (trip ${run.trip_id})`,
    command: { type: "assign_vehicle", ...run },
    fields: [{ kind: "text", name: "vehicle_id", label: "Vehicle id" }],
  };
}

/** What closes some of a route's stops. */
function detour({ route_id: routeId, directions }) {
  const options = directions.flatMap(({ stops }) =>
    stops
      .filter((stop) => !stop.closed)
      .map((stop) => [stop.stop_id, `${stop.name} (${stop.stop_id}), to ${stops.at(-1).name}`]),
  );
  const routes = [
    [routeId, "This route"],
    [null, "Every route that calls there"],
  ];
  return {
    text: "Detour",
    question: "Close stops",
    command: options.length ? { type: "close_stops", route_id: routeId } : null,
    fields: [
      { kind: "ticks", name: "stop_ids", label: "Stops", options },
      { kind: "choice", name: "route_id", label: "For", options: routes },
    ],
  };
}

/** The fields by which a command names what it is about. */
function subject(command) {
  return Object.fromEntries(
    SUBJECT.flatMap((name) => ((command[name] ?? null) === null ? [] : [[name, command[name]]])),
  );
}

const isSame = (one, other) => JSON.stringify(subject(one)) === JSON.stringify(subject(other));

const stands = (overview, wanted) =>
  overview.commands.some(({ command }) => command.type === wanted.type && isSame(command, wanted));

/** Whether a wider pause or shadow mode stands, which has to be ended first. */
function isOverridden(overview, { type, route_id: routeId, direction_id: directionId }) {
  if (!routeId || !["pause", "start_shadow"].includes(type)) return false;
  const oneWay = (directionId ?? null) !== null;
  return stands(overview, { type }) || (oneWay && stands(overview, { type, route_id: routeId }));
}

/** A button that starts a pause or shadow mode, or ends it. */
function toggle(overview, command, starting, ending) {
  if (isOverridden(overview, command)) return null;
  if (!stands(overview, command)) return { ...starting, command };
  return { ...ending, command: { ...command, type: UNDO[command.type][0] } };
}

function describe({ command, route_id: routeId, starts, stop_names: names }, routeName) {
  const routes = routeId === null ? "All routes" : routeName(routeId);
  const trip = starts ? `${routes}: the ${onTheClock(starts)}` : `Trip ${command.trip_id}`;
  const bus = command.vehicle_id && busTitle(command.vehicle_id);
  const way = command.direction_id === null ? "" : ` in direction ${command.direction_id}`;
  return {
    pause: `${bus ?? routes} paused${way}`,
    start_shadow: `${routes} in shadow mode`,
    cancel_trip: `${trip} cancelled`,
    reinstate_trip: `${trip} kept running, against the agency's feed`,
    remove_vehicle: `${bus} out of service`,
    close_stops: `${command.trip_id ? trip : routes}: ${stopList(names)} closed`,
    hold_vehicle: `${bus} held for ${minutes(command.hold_s)}`,
    short_turn: `${bus} turns short at ${names[0]}`,
    assign_vehicle: `${trip} assigned to ${bus}`,
  }[command.type];
}

function origin({ command, by, at }, clock) {
  const who = command.source ? "the agency's feed" : (by ?? "someone with no key");
  if (at === null) return by || command.source ? `By ${who}` : "No record of who gave it, or when";
  const today = Math.floor(clock.localMs(clock.nowMs) / DAY_MS) * DAY_MS;
  const when = (time) =>
    minuteOf(time) + (Date.parse(time.slice(0, 10)) === today ? "" : ` on ${time.slice(0, 10)}`);
  return `By ${who} at ${when(at)}${command.until ? `, until ${when(command.until)}` : ""}`;
}

function detail(standing, routeName, clock) {
  const { command, stop_name: stop, reported_at: reportedAt } = standing;
  if (command.trip_id) {
    return `${stop ? `From ${stop}. ` : ""}Trip ${command.trip_id} on ${command.service_date}`;
  }
  if (!command.vehicle_id) return "";
  if (reportedAt === null) return "It has not reported lately";
  const ago = duration(Math.max(-clock.secondsUntil(reportedAt), 0));
  return `${routeName(standing.route_id)}, at ${stop} ${ago} ago`;
}
