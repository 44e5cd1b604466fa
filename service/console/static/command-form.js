// Asks before a command is given: for its details, a note and an end, with the gaps it would leave.

import { Refused, get, post } from "./api.js";
import { byId, html, setText, syncChildren } from "./dom.js";
import { minuteOf, minutes } from "./words.js";

const DAY_MS = 86_400_000;
const TYPING_MS = 200;
const PREVIEWED = ["cancel_trip", "hold_vehicle", "short_turn", "assign_vehicle"];

/** Each kind of field gives its element, and a function that reads it into a command. */
const KINDS = {
  text: ({ name, label }) => labelled(label, input({ maxLength: 256 }), (id) => ({ [name]: id })),
  minutes: ({ name, label }) =>
    labelled(label, input({ type: "number", min: 0.5, max: 30, step: 0.5, value: 2 }), (given) => ({
      [name]: given * 60,
    })),
  choice({ name, label, options }) {
    const list = html("select");
    list.append(...options.map(([, text], place) => new Option(text, place)));
    return labelled(label, list, (place) => ({ [name]: options[place][0] }));
  },
  ticks({ name, label, options }) {
    const [group, list] = [html("fieldset"), html("div", "scrolls")];
    const boxes = options.map(([value, text]) => {
      const row = html("label", "tick", text);
      const box = input({ type: "checkbox", value, required: false });
      row.prepend(box);
      list.append(row);
      return box;
    });
    group.append(html("legend", "", label), list);
    const read = () => {
      const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
      for (const box of boxes) box.required = ticked.length === 0 && box === boxes[0];
      return { [name]: ticked };
    };
    return [group, read];
  },
};

const input = (properties) => Object.assign(html("input"), { required: true, ...properties });

function labelled(text, control, read) {
  const label = html("label", "", text);
  label.append(control);
  return [label, () => read(control.value.trim())];
}

/**
 * Gives the command as it was filled in, or null if the dispatcher went back.
 * `fields` are what it still needs. One that `lasts` can be given an end.
 */
export function askAbout({ command, question, consequence, fields = [], lasts }, clock) {
  const dialog = byId("confirm");
  const form = dialog.querySelector("form");
  const { note, until } = form.elements;
  const made = fields.map((field) => KINDS[field.kind](field));
  setText(byId("confirm-title"), `${question}?`);
  setText(byId("confirm-text"), consequence ?? "");
  byId("confirm-fields").replaceChildren(...made.map(([element]) => element));
  const endsAt = command.until ? minuteOf(command.until) : "";
  [note.value, until.value] = [command.note ?? "", endsAt];
  until.parentElement.hidden = !lasts || clock.nowMs === null;

  const filled = () =>
    Object.assign(
      { ...command, note: note.value.trim() || null },
      until.value !== endsAt && { until: until.value ? nextTimeS(until.value, clock) : null },
      ...made.map(([, read]) => read()),
    );
  let [typing, asked] = [null, 0];
  const preview = async () => {
    const [given, turn] = [filled(), ++asked];
    const ready = PREVIEWED.includes(given.type) && form.checkValidity();
    const lines = ready ? await gapLines(given) : [];
    if (turn === asked) drawPreview(lines);
  };
  form.oninput = ({ target }) => {
    filled();
    if (target === note) return;
    clearTimeout(typing);
    typing = setTimeout(preview, TYPING_MS);
  };
  const [no, yes] = form.querySelectorAll("button");
  no.onclick = (event) => event.detail <= 1 && dialog.close();
  yes.onclick = (event) => event.detail <= 1;
  dialog.returnValue = "";
  drawPreview([]);
  dialog.showModal();
  byId("confirm-fields").querySelector("input, select")?.focus();
  preview();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      clearTimeout(typing);
      asked += 1;
      resolve(dialog.returnValue === "yes" ? withVehicleId(filled()) : null);
    };
  });
}

/** A bus is typed as people call it. One that has not reported is taken as it was typed. */
async function withVehicleId(command) {
  if (command.type !== "assign_vehicle") return command;
  const bus = await get("v1/vehicle", { vehicle_id: command.vehicle_id }).catch(() => command);
  return { ...command, vehicle_id: bus.vehicle_id };
}

/** POSIX seconds at which the network's clock next shows HH:MM. */
function nextTimeS(face, clock) {
  const aheadMs = Date.parse(`1970-01-01T${face}Z`) - (clock.localMs(clock.nowMs) % DAY_MS);
  return Math.round((clock.nowMs + ((aheadMs + DAY_MS) % DAY_MS)) / 1000);
}

function drawPreview(lines) {
  const create = ([tone, words]) => html("li", tone, words);
  syncChildren(byId("preview"), lines, (line, place) => `${place} ${line}`, create);
}

/** Each is a tone and its words. */
async function gapLines(command) {
  try {
    const { changes } = await post("v1/commands/preview", await withVehicleId(command));
    const said = changes.length ? changes.map(gapChange) : ["No gap would change."];
    return said.map((words) => ["", words]);
  } catch (error) {
    const why = error instanceof Refused ? "This would be refused" : "The gaps cannot be shown";
    return [["problem", `${why}: ${error.message}.`]];
  }
}

function gapChange({ stop_name: stop, usual_s: usualS, before_s: before, after_s: after }) {
  const gaps = (gapsS) =>
    gapsS.length === 0
      ? "no other bus in sight"
      : `${gapsS.length === 1 ? "a gap" : "gaps"} of ${gapsS.map(minutes).join(" and ")}`;
  return `At ${stop}: ${gaps(after)}, in place of ${gaps(before)}. The plan is ${minutes(usualS)}.`;
}
