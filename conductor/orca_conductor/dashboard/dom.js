// Building and updating elements. A string only ever becomes a text node or an attribute's value.

const HANDLERS = ["onclick", "onsubmit", "ontoggle"];

const present = (value) => value !== null && value !== undefined && value !== false;

const nodes = (children) =>
  [children]
    .flat(Infinity)
    .filter(present)
    .map((child) => (child instanceof Node ? child : document.createTextNode(child)));

/** `h("a.button.primary", {href}, "Text")`. The properties may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (!present(value)) continue;
    if (name === "class") classes.push(value);
    else if (name === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  if (classes.length) element.className = classes.join(" ");
  element.append(...nodes(children));
  return element;
}

/** Makes `parent` hold `children`, keeping the nodes that it can: focus, selection and typing outlive a refresh. */
export function paint(parent, ...children) {
  const fresh = nodes(children);
  const keyOf = (node) => node.dataset?.key;
  const wanted = new Set(fresh.map(keyOf));
  const keyed = new Map();
  const unkeyed = [];
  for (const old of [...parent.childNodes]) {
    if (!keyOf(old)) unkeyed.push(old);
    else if (wanted.has(keyOf(old))) keyed.set(keyOf(old), old);
    else old.remove();
  }
  let place = parent.firstChild;
  for (const node of fresh) {
    let old = keyOf(node) ? keyed.get(keyOf(node)) : unkeyed.shift();
    if (old && old.nodeName !== node.nodeName) {
      if (old === place) place = place.nextSibling;
      old.remove();
      old = null;
    }
    if (old) morph(old, node);
    if (old && old === place) place = place.nextSibling;
    else parent.insertBefore(old ?? node, place);
  }
  unkeyed.forEach((old) => old.remove());
}

export function morph(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === old.getAttribute(name) || name === "open") continue;
    // The policy refuses a style that is set as an attribute.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  paint(old, [...fresh.childNodes]);
}
