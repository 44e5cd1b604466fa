// Builds and updates elements. Text only ever goes in as text.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);

export function html(tag, className = "", text = "") {
  const element = document.createElement(tag);
  element.className = className;
  element.textContent = text;
  return element;
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
  return element;
}

/** Leaves equal text alone, so that a selection survives and a screen reader does not repeat it. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function fromTemplate(id) {
  return byId(id).content.firstElementChild.cloneNode(true);
}

const keys = new WeakMap();

/**
 * Gives `parent` one child for each item, in order: the one way in which the pages are redrawn.
 * Children are reused, so that the focus and a tooltip outlive it.
 */
export function syncChildren(parent, items, keyOf, create, update = () => {}) {
  const old = new Map([...parent.children].map((child) => [keys.get(child), child]));
  const wanted = new Set(items.map(keyOf));
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  for (const [key, child] of old) if (!wanted.has(key)) child.remove();
  items.forEach((item, index) => {
    const key = keyOf(item, index);
    const child = old.get(key) ?? create(item);
    keys.set(child, key);
    if (parent.children[index] !== child)
      parent.insertBefore(child, parent.children[index] ?? null);
    update(child, item, index);
  });
  if (focused && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** Describes an SVG element for `drawShapes`. `content` is its text, or a list of shapes. */
export const shape = (tag, attributes = {}, content = "") => ({ tag, attributes, content });

export function drawShapes(parent, shapes) {
  const keyOf = ({ tag, attributes }, index) => `${index} ${tag} ${Object.keys(attributes)}`;
  const create = ({ tag }) => document.createElementNS(SVG, tag);
  syncChildren(parent, shapes, keyOf, create, (element, { attributes, content }) => {
    setAttributes(element, attributes);
    (typeof content === "string" ? setText : drawShapes)(element, content);
  });
}
