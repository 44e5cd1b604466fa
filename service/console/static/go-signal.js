// Sounds and vibrates when a driver may leave, if the driver has asked for that.

import { setText } from "./dom.js";
import { store, stored } from "./keys.js";

const ITEM = "unbunch-go-signal";
const NOTES_HZ = [660, 880, 1320];
const NOTE_S = 0.2;
const BUZZES_MS = [300, 120, 300];

export class GoSignal {
  #button;
  #on = stored(ITEM) === "on";
  #audio = null;

  constructor(button) {
    this.#button = button;
    button.addEventListener("click", () => {
      this.#on = !this.#on || this.#audio === null;
      store(ITEM, this.#on ? "on" : null);
      this.#allow();
      this.play(); // So that the driver can set the volume.
    });
    document.addEventListener("click", () => this.#allow());
    this.#draw();
  }

  play() {
    if (!this.#on || this.#audio === null) return;
    navigator.vibrate?.(BUZZES_MS);
    this.#audio.resume();
    NOTES_HZ.forEach((frequency, n) => {
      const note = new OscillatorNode(this.#audio, { frequency, type: "triangle" });
      note.connect(this.#audio.destination);
      note.start(this.#audio.currentTime + n * NOTE_S);
      note.stop(this.#audio.currentTime + (n + 0.9) * NOTE_S);
    });
  }

  /** Browsers keep a page silent and still until it has been touched. */
  #allow() {
    if (this.#on) this.#audio ??= new AudioContext();
    this.#draw();
  }

  #draw() {
    const state = !this.#on ? "off" : this.#audio === null ? "tap to allow" : "on";
    setText(this.#button, `Sound at Go: ${state}`);
  }
}
