// Building blocks. Text only ever enters the page as a text node or an attribute's value.

/**
 * The element that a specification such as `"input.wide"` makes.
 * @template {string} Spec
 * @typedef {Spec extends `${infer Tag}.${string}` ? ElementOf<Tag> : ElementOf<Spec>} Made
 */

/**
 * @template {string} Tag
 * @typedef {Tag extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Tag] : HTMLElement} ElementOf
 */

function build(element, classes, args) {
  const hasAttributes = args[0]?.constructor === Object;
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(hasAttributes ? args[0] : {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (name === "class") {
      if (value) element.classList.add(value);
    } else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, args.slice(hasAttributes ? 1 : 0));
}

/**
 * Make an HTML element, as in `h("p.note", {id: "a"}, "text", child)`.
 * A child that is false, 0 or missing is left out.
 * @template {string} Spec
 * @param {Spec} spec The tag, and any classes after dots.
 * @param {...unknown} args The attributes, if there are any, and then the children.
 * @returns {Made<Spec>}
 */
export function h(spec, ...args) {
  const [tag, ...classes] = spec.split(".");
  return build(document.createElement(tag), classes, args);
}

/**
 * Make an SVG element, with the same arguments as `h`.
 * @param {string} spec
 * @param {...unknown} args
 * @returns {SVGElement}
 */
export function svg(spec, ...args) {
  const [tag, ...classes] = spec.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, args);
}

/**
 * Replace an element's children, and return the element.
 * @template {Element} Parent
 * @param {Parent} element
 * @param {...any} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

const drawnFrom = new WeakMap();

/**
 * Draw again only if the data have changed, which keeps focus and typing as they are.
 * @template Data
 * @param {Element} element
 * @param {Data} data
 * @param {(data: Data) => unknown} draw
 */
export function keep(element, data, draw) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(element) !== text) fill(element, draw(data));
  drawnFrom.set(element, text);
  return element;
}

/** @param {number} n */
export const number = (n) => n.toLocaleString("en-US");
/** @type {(n: number, noun: string, plural?: string) => string} */
export const count = (n, noun, plural = `${noun}s`) => `${number(n)} ${n === 1 ? noun : plural}`;
/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;
/** @param {string} name */
export const words = (name) => name.replaceAll("_", " ");
/**
 * Return the values of the checkboxes and radio buttons that are ticked inside an element.
 * @param {Element} element
 */
export const tickedValues = (element) =>
  [...element.querySelectorAll("input")].filter((input) => input.checked).map((input) => input.value);

/**
 * Return an element's children, which must all have been made by `h`.
 * @param {Element} element
 */
export const childrenOf = (element) => /** @type {HTMLElement[]} */ ([...element.children]);

/** Make an element for text from a user or a model, which may run from right to left. */
export const text = (spec, content) => h(spec, { dir: "auto" }, content);
export const problem = (error) => h("p.notice.bad", { role: "alert" }, error.message);
export const button = (label, onclick, more = {}) => h("button", { type: "button", onclick, ...more }, label);
export const field = (label, input, hint) =>
  h("label.field", h("span", label), input, hint && h("small", hint));
export const tick = (label, input) => h("label.tick", input, text("span", label));
export const scrolling = (label, ...inside) =>
  h("div.scroll", { tabindex: 0, role: "group", "aria-label": label }, inside);

/**
 * Make a drop-down list from pairs of a value and its label.
 * @param {string[][]} pairs
 * @param {string} value The one that is chosen at first.
 * @param {(value: string) => unknown} onchange
 */
export function select(pairs, value, onchange) {
  const options = pairs.map(([key, label]) => h("option", { value: key, selected: key === value }, label));
  return h("select", { onchange: (event) => onchange(event.target.value) }, options);
}

/** Return the hue in degrees that a name is always drawn in. */
export function hue(name) {
  let hash = 7;
  for (const letter of name) hash = (hash * 131 + letter.codePointAt(0)) % 9973;
  return (hash * 137.5) % 360;
}

export function avatar(name) {
  const letter = name.match(/^Person (\d\d?)$/)?.[1] ?? [...name][0];
  return h("span.avatar", { "aria-hidden": "true", style: { "--hue": hue(name) } }, letter);
}

/** Make a list of a person's traits, without their name. */
export function traits(told) {
  const rows = Object.entries(told).filter(([name]) => name !== "name");
  return h(
    "dl.traits",
    rows.map(([name, value]) => [text("dt", words(name)), text("dd", value)]),
  );
}

/** Write a person's traits on one line. */
export const sketch = (told) =>
  Object.entries(told)
    .flatMap(([name, value]) => (name === "name" ? [] : [value]))
    .join(" · ");

/** A form that cannot be sent twice at once, and that shows what went wrong. */
export function form(spec, send, ...inside) {
  const outcome = h("div", { "aria-live": "polite" });
  async function onsubmit(event) {
    event.preventDefault();
    const element = event.currentTarget;
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(outcome, h("p.quiet.busy", "Working…"));
    fill(outcome, await send(event.submitter?.value).catch(problem));
    element.ariaBusy = null;
  }
  return h(`form${spec}`, { onsubmit }, inside, outcome);
}

/** Open a panel at the side. Its content may be on its way still. */
export function drawer(title, content) {
  const body = h("div.body", h("p.quiet.busy", "Reading…"));
  const close = () => dialog.close();
  const dialog = h(
    "dialog",
    {
      "aria-label": title,
      onclose: () => dialog.remove(),
      onclick: (event) => event.target === dialog && close(),
    },
    h("header", text("h2", title), button("Close", close)),
    body,
  );
  document.body.append(dialog);
  dialog.showModal();
  Promise.resolve(content)
    .catch(problem)
    .then((loaded) => fill(body, loaded));
  return dialog;
}
