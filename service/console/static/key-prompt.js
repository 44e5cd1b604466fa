// Asks for an API key while the service wants one, and lets a key that works be changed.

import { roleOf } from "./api.js";
import { html, setAttributes, setText } from "./dom.js";
import { currentKey, keyRefusal, onKeyChange, setKey } from "./keys.js";

const PROBLEMS = { 401: "That key is not known.", 403: "That key may not view buses." };
const UNCHECKED = "The service cannot be reached, so the key could not be checked.";

export class KeyPrompt {
  #dialog = setAttributes(html("dialog", "key-prompt"), { "aria-label": "API key" });
  #form = html("form");
  #title = html("h2");
  #problem = setAttributes(html("p", "problem"), { role: "alert" });
  // It has no name, so no form could ever put it in an address.
  #input = setAttributes(html("input"), {
    required: "",
    autocomplete: "off",
    autocapitalize: "off",
    autocorrect: "off",
    spellcheck: "false",
    pattern: "\\s*[ -~]+\\s*",
    title: "Plain letters, digits and punctuation",
  });
  #shown = setAttributes(html("input"), { type: "checkbox" });
  #others = html("div", "buttons");
  #roles;

  /** `shown`: whether the key can be read as it is typed, at first. `roles` may use the page. */
  constructor({ shown, roles }) {
    this.#roles = roles;
    const [label, showLabel] = [html("label", "", "API key"), html("label", "tick")];
    label.append(this.#input);
    showLabel.append(this.#shown, "Show what I type");
    const mask = () => (this.#input.type = this.#shown.checked ? "text" : "password");
    this.#shown.checked = shown;
    this.#shown.addEventListener("change", mask);
    mask();
    this.#others.append(
      plainButton("Sign out", () => setKey(null)),
      plainButton("Keep the old key", () => this.#close()),
    );
    this.#form.append(
      this.#title,
      html("p", "", `A ${roles.join(" or ")} key. It is kept in this browser.`),
      ...[label, showLabel, this.#problem, html("button", "primary", "Use this key"), this.#others],
    );
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#offer(this.#input.value.trim());
    });
    this.#dialog.addEventListener("close", () => keyRefusal() && this.open());
    this.#dialog.append(this.#form);
    document.body.append(this.#dialog);
    onKeyChange(() => (keyRefusal() ? this.open() : this.#close()));
  }

  open() {
    const refusal = keyRefusal();
    setText(this.#title, refusal ? "This service needs a key" : "Change the key");
    setText(this.#problem, refusal && currentKey() !== null ? PROBLEMS[refusal] : "");
    this.#others.hidden = refusal !== null;
    if (!this.#dialog.open) this.#dialog.showModal();
  }

  #close() {
    this.#input.value = "";
    this.#dialog.close();
  }

  /** A key that works is never lost to a slip. With none, any is kept, and tried until it does. */
  async #offer(key) {
    const problem = await roleOf(key).then(
      (role) => ([null, ...this.#roles].includes(role) ? "" : PROBLEMS[403]),
      (error) => PROBLEMS[error.status] ?? UNCHECKED,
    );
    if (!problem || keyRefusal()) setKey(key);
    setText(this.#problem, problem);
    if (!problem && !keyRefusal()) this.#close();
  }
}

function plainButton(text, onClick) {
  const button = setAttributes(html("button", "", text), { type: "button" });
  button.addEventListener("click", onClick);
  return button;
}
