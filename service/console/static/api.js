// Calls the service with the stored key, and keeps calling it.

const KEY_ITEM = "unbunch-key";
const TIMEOUT_MS = 4000;

const simulationId = new URLSearchParams(location.search).get("simulation_id");

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const needsKey = (error) => error.status === 401 || error.status === 403;

// A browser that blocks storage throws on any use of it. The key then lasts as long as the page.
let key = null;
try {
  key = localStorage.getItem(KEY_ITEM);
} catch {}

export const hasKey = () => key !== null;

export function setKey(value) {
  key = value;
  try {
    if (value === null) localStorage.removeItem(KEY_ITEM);
    else localStorage.setItem(KEY_ITEM, value);
  } catch {}
}

/** A relative address that stays within this page's simulation. */
export function address(path, query = {}) {
  const text = String(new URLSearchParams(inSimulation(query)));
  return text ? `${path}?${text}` : path;
}

export const get = (path, query) => call(address(path, query), {});

export function sendCommand(command) {
  const body = JSON.stringify(inSimulation(command));
  return call("v1/commands", { "Content-Type": "application/json" }, { method: "POST", body });
}

/** Runs `step` again and again, never twice at once. Gives a function that skips the wait. */
export function keepPolling(step, intervalMs) {
  let wake = null;
  let hurried = false;
  (async () => {
    for (;;) {
      hurried = false;
      await step().catch(reportError);
      if (hurried) continue;
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, intervalMs);
      });
    }
  })();
  return () => {
    hurried = true;
    wake?.();
  };
}

function inSimulation(fields) {
  return simulationId ? { ...fields, simulation_id: simulationId } : fields;
}

async function call(url, headers, options = {}) {
  if (key !== null) headers = { ...headers, Authorization: `Bearer ${key}` };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { ...options, headers, signal, cache: "no-store" });
  if (response.ok) return response.json();
  const body = await response.json().catch(() => null);
  throw new Refused(response.status, body?.detail?.[0]?.msg ?? `error ${response.status}`);
}
