R"js(
// Elements are built only through these, in which a string is always text and never markup.
const runs = JSON.parse(document.getElementById("data").textContent);

function fillIn(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on"))
      element[name] = value;
    else if (value !== false)
      element.setAttribute(name, value);
  }
  for (const child of children.flat(2))
    if (child || child === 0) element.append(child);
  return element;
}

/** `selector` is a tag with any classes, as in "div.card". */
function html(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = fillIn(document.createElement(tag), properties, children);
  element.classList.add(...classes);
  return element;
}

function svg(tag, properties, ...children) {
  return fillIn(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

const sum = (values) => values.reduce((total, value) => total + value, 0);
const colorOf = (index) => (index < 8 ? `var(--c${index})` : `oklch(0.65 0.14 ${index * 137.5})`);
const count = (value) => value.toLocaleString("en-US");
const percent = (share) => (Number.isFinite(share) ? `${(100 * share).toFixed(1)}%` : "–");
const swatch = (color) => html("span.swatch", {style: `background: ${color}`});
const card = (title, ...children) => html("div.card", {}, html("h3", {}, title), ...children);
const remark = (...children) => html("p.soft.small", {}, ...children);
const byName = new Intl.Collator("en", {numeric: true}).compare;

/** JSON has only null for NaN and the infinities. */
function number(value, digits = 4) {
  if (value === null) return "not finite";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e7)) {
    return Number(value.toPrecision(digits)).toExponential().replace("+", "");
  }
  return size >= 1000 && digits <= 4 ? count(Math.round(value)) :
                                       `${Number(value.toPrecision(digits))}`;
}

function compact(value) {
  return value.toLocaleString("en-US", {notation: "compact", maximumSignificantDigits: 4});
}

function duration(seconds) {
  if (seconds < 60) return `${number(seconds, 3)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

/** Short cells never wrap. A narrow screen scrolls the table instead. */
function markIfLong(cell) {
  cell.classList.toggle("long", cell.textContent.length > 32);
  return cell;
}

function table(heads, rows, classOfRow = () => false) {
  const cells = (tag, values) => values.map((value) => markIfLong(html(tag, {}, value)));
  const body = rows.map((row) => html("tr", {class: classOfRow(row)}, cells("td", row)));
  const head = heads && html("thead", {}, html("tr", {}, cells("th", heads)));
  return html("div.scroll", {}, html("table", {}, head, html("tbody", {}, body)));
}

/** Draws only the first items, and more on request, so that thousands cost nothing. */
function cardsOf(items, draw, atOnce = 12) {
  const cards = html("div.cards");
  const more = html("button", {onclick: showMore});
  function showMore() {
    const shown = cards.children.length;
    cards.append(...items.slice(shown, shown ? shown + 48 : atOnce).map(draw));
    more.textContent = `Show more (${count(items.length - cards.children.length)} left)`;
    more.hidden = cards.children.length === items.length;
  }
  showMore();
  return html("div.stack", {}, cards, more);
}

const tip = html("div.tip", {hidden: ""});

function showTip(event, lines) {
  tip.replaceChildren(...lines.map((line) => html("div", {}, line)));
  tip.hidden = false;
  const place = (at, size, room) => Math.max(4, at + size + 18 < room ? at + 14 : at - size - 14);
  tip.style.left = `${place(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${place(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

/** `describe(x, y)` gives the lines to show for a place, in pixels from the element's corner. */
function onHover(element, describe, leave = () => {}) {
  element.onpointermove = element.onpointerdown = (event) => {
    const box = element.getBoundingClientRect();
    showTip(event, describe(event.clientX - box.left, event.clientY - box.top));
  };
  element.onpointerleave = (event) => {
    if (event.pointerType === "touch") return;  // Or the values would go with the finger.
    tip.hidden = true;
    leave();
  };
  return element;
}
)js"
