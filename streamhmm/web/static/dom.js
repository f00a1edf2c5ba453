// Building and updating elements. Strings only ever become text, never markup.

const SVG_TAGS = new Set(["svg", "path", "rect"]);

/** An element, from "tag.class.class", optional attributes, and children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) setAttribute(element, name, value);
  }
  element.append(...nodes(children));
  return element;
}

/**
 * Make an element's children like these, in place, so that focus and selections survive.
 * An element keeps its listeners, so one that stands for something needs a `data-key`:
 * it then follows that key when the order changes, and is never reused for another.
 */
export function patch(parent, ...children) {
  const wanted = nodes(children), focused = document.activeElement;
  const keys = new Set(wanted.map(keyOf)), keyed = new Map();
  for (const child of [...parent.childNodes]) {
    if (keyOf(child) === undefined) continue;
    if (keys.has(keyOf(child))) keyed.set(keyOf(child), child);
    else child.remove();
  }
  wanted.forEach((next, i) => {
    const here = parent.childNodes[i], key = keyOf(next);
    const current = key === undefined ? keyOf(here) === undefined && here : keyed.get(key);
    keyed.delete(key);
    if (!current) return parent.insertBefore(next, here ?? null);
    if (current !== here) parent.insertBefore(current, here);
    update(current, next);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true }); // it was moved
}

const keyOf = (node) => node?.dataset?.key;

function update(current, next) {
  if (current.nodeName !== next.nodeName) current.replaceWith(next);
  else if (next instanceof Text) {
    if (current.data !== next.data) current.data = next.data;
  } else if (!current.isEqualNode(next)) {
    for (const name of current.getAttributeNames()) {
      if (!next.hasAttribute(name)) current.removeAttribute(name);
    }
    for (const { name, value } of next.attributes) setAttribute(current, name, value);
    patch(current, [...next.childNodes]);
  }
}

function setAttribute(element, name, value) {
  // The Content-Security-Policy forbids style attributes, but not the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false)
    .map((child) => (child instanceof Node ? child : new Text(child)));
}
