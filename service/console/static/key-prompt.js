// Asks for an API key when the service wants one.

import { hasKey, setKey } from "./api.js";
import { html, setAttributes, setText } from "./dom.js";

export class KeyPrompt {
  #dialog = html("dialog", "key-prompt");
  #problem = setAttributes(html("p", "problem"), { role: "alert" });
  // It has no name, so no form could ever put it in an address.
  #input = setAttributes(html("input"), {
    type: "password",
    required: "",
    autocomplete: "off",
    pattern: "\\s*[ -~]+\\s*",
    title: "Plain letters, digits and punctuation",
  });

  constructor(onKey) {
    const form = html("form");
    const label = html("label", "", "API key");
    label.append(this.#input);
    form.append(
      html("h2", "", "This service needs a key"),
      html("p", "", "A viewer or dispatcher key. It is kept in this browser."),
      label,
      this.#problem,
      html("button", "primary", "Use this key"),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      setKey(this.#input.value.trim());
      form.reset();
      this.#dialog.close();
      onKey();
    });
    this.#dialog.append(form);
    document.body.append(setAttributes(this.#dialog, { "aria-label": "API key" }));
  }

  get open() {
    return this.#dialog.open;
  }

  /** `error` is the service's 401 or 403. */
  ask(error) {
    const wrong = error.status === 403 ? "That key may not view buses." : "That key is not known.";
    setText(this.#problem, hasKey() ? wrong : "");
    if (!this.open) this.#dialog.showModal();
  }
}
