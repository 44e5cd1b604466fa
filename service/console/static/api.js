// Calls the service with the stored key, and keeps calling it.

import { currentKey, keyChanges, noteRefusal } from "./keys.js";

const TIMEOUT_MS = 4000;

export const simulationId = new URLSearchParams(location.search).get("simulation_id") || null;

export class Refused extends Error {
  constructor(status, problem) {
    super(problem?.msg ?? `error ${status}`);
    this.status = status;
    this.type = problem?.type;
    this.field = problem?.loc?.at(-1);
  }
}

/** The key changed, or was refused, while the service was being asked. */
export class Superseded extends Error {}

/** A relative address that stays within this page's simulation. */
export function address(path, query = {}) {
  const text = String(new URLSearchParams(inSimulation(query)));
  return text ? `${path}?${text}` : path;
}

export async function get(path, query) {
  const asked = keyChanges();
  const [body, error] = await call(address(path, query), currentKey()).then(
    (answer) => [answer, null],
    (failure) => [null, failure],
  );
  if (asked !== keyChanges()) throw new Superseded();
  if ([401, 403].includes(error?.status)) {
    noteRefusal(error.status);
    throw new Superseded();
  }
  if (error === null || error.status < 500) noteRefusal(null);
  if (error !== null) throw error;
  return body;
}

/** A key's role, or null where the service has no keys. */
export const roleOf = async (key) => (await call("v1/access", key)).role;

export function post(path, fields) {
  const options = { method: "POST", body: JSON.stringify(inSimulation(fields)) };
  return call(path, currentKey(), options, { "Content-Type": "application/json" });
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

async function call(url, key, options = {}, headers = {}) {
  if (key !== null) headers = { ...headers, Authorization: `Bearer ${key}` };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(url, { ...options, headers, signal, cache: "no-store" });
  if (response.ok) return response.json();
  const problem = (await response.json().catch(() => null))?.detail?.[0];
  // A proxy answers so, in its own words, when the service is down.
  if (!problem && response.status >= 502) throw new Error("the service cannot be reached");
  throw new Refused(response.status, problem);
}
