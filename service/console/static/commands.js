// Sends a dispatcher's commands, asking first where one is wide, and lists those in force.

import { Refused, post } from "./api.js";
import { byId, fromTemplate, html, setText, syncChildren } from "./dom.js";
import { busTitle, duration, minuteOf, onTheClock } from "./words.js";

const FAILURE_SHOWN_MS = 30_000;
const DAY_MS = 86_400_000;

const QUESTIONS = {
  pause: "No bus on any route will be held until holding is resumed.",
  resume: "Every route will be advised again, also those that were paused one by one.",
  start_shadow: "Advice on every route will be worked out and recorded, but given to no driver.",
  end_shadow: "Drivers will get advice again, also on routes put in shadow mode one by one.",
  cancel_trip: "Its driver is told to contact control, and riders' apps show it as cancelled.",
};
const UNDO = {
  pause: ["resume", "Resume"],
  start_shadow: ["end_shadow", "End"],
  cancel_trip: ["reinstate_trip", "Reinstate"],
  reinstate_trip: ["cancel_trip", "Cancel"],
  remove_vehicle: ["return_vehicle", "Return"],
};

export class Commands {
  /** Whether this page's key may give commands. */
  allowed = false;
  #afterwards;
  #sending = false;
  /** The last command, if it may not have been obeyed. */
  #failed = null;

  constructor(afterwards) {
    this.#afterwards = afterwards;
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
    const named = JSON.stringify(subject(about));
    const isAbout = ({ command }) => JSON.stringify(subject(command)) === named;
    const types = commands.filter(isAbout).map(({ command }) => command.type);
    const undoes = Object.keys(UNDO).find((given) => UNDO[given][0] === type);
    // A cancellation also undoes a reinstatement, but always stands itself.
    const lifted = undoes && type !== "cancel_trip" && !types.includes(undoes);
    if (types.includes(type) || lifted) this.#failed = null;
  }

  /**
   * Makes a button give a command, or hides it if that is null. `name` says in full what it does,
   * and `question` is what is asked first, where a command needs that.
   */
  offer(button, { text, command, name = text, question = name }) {
    button.hidden = !this.allowed || command === null;
    setText(button, text);
    button.ariaLabel = name;
    // By a double click's second half, the button may say the opposite, or be another's.
    button.onclick = (event) => event.detail <= 1 && this.#give(command, question);
  }

  /** A button for each offer that is not null. One keeps its place, and so the focus, when undone. */
  offerAll(parent, offers) {
    const update = (button, offer) => this.offer(button, offer ?? { text: "", command: null });
    syncChildren(
      parent,
      offers,
      (_, place) => place,
      () => html("button"),
      update,
    );
  }

  async #give(command, name) {
    const wide = Object.keys(command).length === 1 || command.type === "cancel_trip";
    if (this.#sending || (wide && !(await confirmed(name, QUESTIONS[command.type])))) return;
    this.#sending = true;
    this.#failed = await post("v1/commands", command).then(
      () => null,
      (error) => {
        const unanswered = !(error instanceof Refused);
        const words = unanswered
          ? `"${name}" got no answer. Check the commands in force.`
          : `"${name}" was refused: ${error.message}.`;
        return { command, unanswered, words, atMs: performance.now() };
      },
    );
    this.#sending = false;
    this.#afterwards();
  }

  /** The two buttons that pause and shadow a route, or every route if `routeId` is null. */
  offerForRoutes(buttons, routeId, overview) {
    const stands = (type, id) =>
      overview.commands.some(({ command }) => command.type === type && command.route_id === id);
    const [what, scope] =
      routeId === null ? ["all routes", {}] : ["this route", { route_id: routeId }];
    const toggle = (type, starting, ending) => {
      const [given, text] = stands(type, routeId) ? [UNDO[type][0], ending] : [type, starting];
      const overridden = routeId !== null && stands(type, null);
      return overridden ? null : { text: `${text} ${what}`, command: { type: given, ...scope } };
    };
    this.offerAll(buttons, [
      toggle("pause", "Pause", "Resume"),
      toggle("start_shadow", "Shadow", "End shadow on"),
    ]);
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
      const [type, text] = UNDO[command.type];
      const overridden = commands.some(
        ({ command: other }) => command.route_id && other.type === command.type && !other.route_id,
      );
      const undo = overridden ? null : { type, ...subject(command) };
      this.offer(item.querySelector("button"), { text, command: undo, name: `${text}: ${what}` });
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

/** The fields by which a command names what it is about. */
function subject(command) {
  const names = ["route_id", "trip_id", "service_date", "start_time", "vehicle_id"];
  return Object.fromEntries(
    names.flatMap((name) => (command[name] ? [[name, command[name]]] : [])),
  );
}

function confirmed(name, consequence) {
  const dialog = byId("confirm");
  setText(dialog.querySelector("h2"), `${name}?`);
  setText(dialog.querySelector("p"), consequence);
  const [no, yes] = dialog.querySelectorAll("button");
  no.onclick = (event) => event.detail <= 1 && dialog.close();
  yes.onclick = (event) => event.detail <= 1 && dialog.close("yes");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

function describe({ command, route_id: routeId, starts }, routeName) {
  const routes = routeId === null ? "All routes" : routeName(routeId);
  const trip = starts ? `${routes}: the ${onTheClock(starts)}` : `Trip ${command.trip_id}`;
  return {
    pause: `${routes} paused`,
    start_shadow: `${routes} in shadow mode`,
    cancel_trip: `${trip} cancelled`,
    reinstate_trip: `${trip} kept running, against the agency's feed`,
    remove_vehicle: `${busTitle(command.vehicle_id)} out of service`,
  }[command.type];
}

function origin({ command, by, at }, clock) {
  const who = command.source ? "the agency's feed" : (by ?? "someone with no key");
  if (at === null) return by || command.source ? `By ${who}` : "No record of who gave it, or when";
  const today = Math.floor(clock.localMs(clock.nowMs) / DAY_MS) * DAY_MS;
  const day = Date.parse(at.slice(0, 10)) === today ? "" : ` on ${at.slice(0, 10)}`;
  return `By ${who} at ${minuteOf(at)}${day}`;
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
