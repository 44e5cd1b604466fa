// Builds and updates elements. Text only ever goes in as text.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);

export function html(tag, className = "", text = "") {
  const element = document.createElement(tag);
  element.className = className;
  element.textContent = text;
  return element;
}

export function svg(tag, attributes = {}, text = "") {
  const element = document.createElementNS(SVG, tag);
  element.textContent = text;
  return setAttributes(element, attributes);
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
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

/** Gives `parent` one child for each item, in order. Children are reused, so focus is kept. */
export function syncChildren(parent, items, keyOf, create, update) {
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

/** Makes `parent`'s children like `fresh`, in place, so that a tooltip outlives a redraw. */
export function patchChildren(parent, fresh) {
  fresh.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old.isEqualNode(node)) return;
    else if (!node.attributes || old.nodeName !== node.nodeName) old.replaceWith(node);
    else {
      for (const name of old.getAttributeNames()) {
        if (!node.hasAttribute(name)) old.removeAttribute(name);
      }
      for (const { name, value } of node.attributes) old.setAttribute(name, value);
      patchChildren(old, [...node.childNodes]);
    }
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}
