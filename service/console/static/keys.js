// Keeps the API key, and whether the service accepts it, the same in every open page.

const KEY_ITEM = "unbunch-key";

const otherPages = new BroadcastChannel(KEY_ITEM);
const listeners = [];
let key = stored(KEY_ITEM);
let refusal = null;
let changes = 0;

// A browser that blocks storage throws on any use of it. A value then lasts as long as the page.
export function stored(item, otherwise = null) {
  try {
    return localStorage.getItem(item);
  } catch {
    return otherwise;
  }
}

export function store(item, value) {
  try {
    if (value === null) localStorage.removeItem(item);
    else localStorage.setItem(item, value);
  } catch {}
}

export const currentKey = () => key;

/** 401 or 403 while a page may show nothing, as after signing out. Otherwise null. */
export const keyRefusal = () => refusal;

/** An answer that was asked for before the last change must not be shown. */
export const keyChanges = () => changes;

export const onKeyChange = (listener) => listeners.push(listener);

/** Null signs out. */
export function setKey(value) {
  store(KEY_ITEM, value);
  otherPages.postMessage({ key: value });
  takeKey(value);
}

/** `status` is the service's 401 or 403, or null if it accepted the key. */
export function noteRefusal(status) {
  if (status === refusal) return;
  if (status !== null) otherPages.postMessage({ key, status });
  change(key, status);
}

function takeKey(value) {
  if (value !== key) change(value, value === null ? 401 : refusal);
}

function change(newKey, newRefusal) {
  if (newKey !== key || newRefusal !== null) changes += 1;
  [key, refusal] = [newKey, newRefusal];
  for (const listener of listeners) listener();
}

otherPages.addEventListener("message", ({ data }) => {
  if (!data.status) takeKey(data.key);
  else if (data.key === key && data.status !== refusal) change(key, data.status);
});
// A page that the browser had put to sleep has missed those messages.
for (const name of ["storage", "pageshow", "visibilitychange"]) {
  addEventListener(name, () => takeKey(stored(KEY_ITEM, key)));
}
