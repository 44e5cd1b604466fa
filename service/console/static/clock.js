// The service's time, which owes nothing to the time that this device is set to.

export class ServerClock {
  #nowMs = null;
  #offsetMs = 0;
  #ticks = false;
  #setAtMs = 0;
  #movedAtMs = performance.now();

  /** `now` is ISO 8601 or null. Only the wall clock runs on between answers. */
  set(now, clock) {
    const nowMs = now === null ? null : Date.parse(now);
    this.#setAtMs = performance.now();
    if (nowMs !== this.#nowMs) this.#movedAtMs = this.#setAtMs;
    this.#nowMs = nowMs;
    this.#ticks = clock === "wall";
    if (now !== null) this.#offsetMs = Date.parse(`${now.slice(0, 19)}Z`) - wholeSecond(nowMs);
  }

  get nowMs() {
    if (this.#nowMs === null) return null;
    return this.#nowMs + (this.#ticks ? performance.now() - this.#setAtMs : 0);
  }

  /** Real seconds since the service last answered. */
  get unheardS() {
    return (performance.now() - this.#setAtMs) / 1000;
  }

  /** Real seconds for which the service's clock has stood still, as it does without events. */
  get stillS() {
    return (performance.now() - this.#movedAtMs) / 1000;
  }

  secondsUntil(time) {
    return (Date.parse(time) - this.nowMs) / 1000;
  }

  /** Milliseconds on the network's own clock face, for finding round times. */
  localMs(timeMs) {
    return timeMs + this.#offsetMs;
  }

  /** HH:MM:SS in the network's time zone. */
  face(timeMs = this.nowMs) {
    if (timeMs === null) return "--:--:--";
    return new Date(this.localMs(timeMs)).toISOString().slice(11, 19);
  }
}

const wholeSecond = (timeMs) => Math.floor(timeMs / 1000) * 1000;
