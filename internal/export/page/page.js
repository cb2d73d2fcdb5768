"use strict";

const byId = (id) => document.getElementById(id);
const { nodes, edges } = JSON.parse(byId("data").textContent);
const canvas = byId("canvas");
const scene = byId("scene");
const picture = canvas.firstElementChild;
const whole = { x: 0, y: 0, width: picture.viewBox.baseVal.width, height: picture.viewBox.baseVal.height };
picture.removeAttribute("viewBox");

// element builds all the page's markup. Strings become text nodes, never HTML.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

function button(className, action, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", action);
  return made;
}

function dot(color) {
  const made = element("span", "dot");
  made.style.background = color;
  return made;
}

function tinted(made, color) {
  made.style.background = color;
  return made;
}

// The view: pan and zoom.

const READABLE = 0.6;
const view = { x: 0, y: 0, scale: 1, moved: false };

function draw() {
  view.moved = true;
  scene.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
  scene.classList.toggle("far", view.scale < 0.2);
}

const scaleFor = (box) => Math.min(1.25, canvas.clientWidth / box.width, canvas.clientHeight / box.height);

function centre(box, scale) {
  view.scale = scale;
  view.x = canvas.clientWidth / 2 - (box.x + box.width / 2) * scale;
  view.y = canvas.clientHeight / 2 - (box.y + box.height / 2) * scale;
  draw();
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const scale = Math.max(scaleFor(whole) / 2, Math.min(4, view.scale * factor));
  view.x = x - ((x - view.x) * scale) / view.scale;
  view.y = y - ((y - view.y) * scale) / view.scale;
  view.scale = scale;
  draw();
}

function pan(dx, dy) {
  view.x += dx;
  view.y += dy;
  draw();
}

function around(some) {
  const pad = 40;
  const x = Math.min(...some.map((n) => n.box.x)) - pad;
  const y = Math.min(...some.map((n) => n.box.y)) - pad;
  const width = Math.max(...some.map((n) => n.box.x + n.box.width)) + pad - x;
  const height = Math.max(...some.map((n) => n.box.y + n.box.height)) + pad - y;
  return { x, y, width, height };
}

const fit = (box = whole) => centre(box, scaleFor(box));

// A picture too long to make out at once opens at its first node.
function opening() {
  if (scaleFor(whole) > 0.03) fit();
  else centre(nodes[0].box, 1);
  view.moved = false;
}

// reveal shows some nodes if they can be read together, or else the first of them.
function reveal(some) {
  const box = around(some);
  if (scaleFor(box) >= READABLE) fit(box);
  else centre(some[0].box, Math.max(READABLE, Math.min(view.scale, 1.25)));
}

function inView({ box }) {
  const x = view.x + box.x * view.scale;
  const y = view.y + box.y * view.scale;
  return x >= 0 && y >= 0 && x + box.width * view.scale <= canvas.clientWidth && y + box.height * view.scale <= canvas.clientHeight;
}

function local(event) {
  const frame = canvas.getBoundingClientRect();
  return { x: event.clientX - frame.left, y: event.clientY - frame.top };
}

const pointers = new Map();
let press = null;

canvas.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  pointers.set(event.pointerId, local(event));
  press = pointers.size === 1 ? { ...local(event), card: event.target.closest(".node") } : null;
  canvas.setPointerCapture(event.pointerId);
});

canvas.addEventListener("pointermove", (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const now = local(event);
  const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
  const other = [...pointers.values()].find((p) => p !== before);
  if (other) zoom(distance(now, other) / (distance(before, other) || 1), other.x, other.y);
  else pan(now.x - before.x, now.y - before.y);
  if (press && distance(now, press) > 4) press = null;
  pointers.set(event.pointerId, now);
});

canvas.addEventListener("pointerup", (event) => {
  pointers.delete(event.pointerId);
  if (press) select(nodes.find((n) => n.card === press.card));
  press = null;
});

canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const { x, y } = local(event);
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), x, y);
}, { passive: false });

// The selection, and what a change to it would reach.

let selected;

function downstream(start, follows) {
  const found = new Set([start]);
  for (const node of found) {
    for (const edge of node.leaving) if (follows(edge)) found.add(edge.to);
  }
  found.delete(start);
  return found;
}

function reach(node) {
  const reached = node ? downstream(node, (edge) => !edge.orderOnly) : new Set();
  const later = node ? [...downstream(node, () => true)] : [];
  return { reached, ordered: new Set(later.filter((n) => !reached.has(n))) };
}

function highlight() {
  const { reached, ordered } = reach(selected);
  const needed = new Set(selected?.entering.map((edge) => edge.from));
  const filtering = matches.size < nodes.length;
  const affected = (n) => n === selected || reached.has(n) || ordered.has(n);
  for (const n of nodes) {
    const match = filtering && matches.has(n);
    const dim = selected ? !affected(n) && !needed.has(n) : filtering && !match;
    const classes = { selected: n === selected, reached: reached.has(n), ordered: ordered.has(n), match: match && !selected, dim };
    for (const [name, on] of Object.entries(classes)) n.card.classList.toggle(name, on);
    n.row.classList.toggle("selected", n === selected);
    n.row.hidden = !matches.has(n);
  }
  for (const edge of edges) {
    const lit = selected ? affected(edge.from) || edge.to === selected : matches.has(edge.from) && matches.has(edge.to);
    edge.line.classList.toggle("reached", affected(edge.from));
    edge.line.classList.toggle("needed", edge.to === selected);
    edge.line.classList.toggle("dim", !lit);
    edge.label.classList.toggle("dim", !lit);
  }
}

function select(node) {
  selected = node;
  byId("details").hidden = !node;
  byId("details").replaceChildren(...(node ? details(node) : []));
  byId("details").scrollTop = 0;
  highlight();
  if (!view.moved) opening();
  if (!node) return;
  node.row.scrollIntoView({ block: "nearest" });
  if (view.scale < READABLE / 2 || !inView(node)) show(node);
}

function show(node) {
  reveal([node, ...node.entering.map((edge) => edge.from), ...reach(node).reached]);
}

function visit(node) {
  select(node);
  show(node);
}

function fieldRow(field, arrow) {
  const links = (field.links ?? []).map((link) => button("link", () => visit(nodes[link.node]), `${arrow} ${link.text}`));
  return element("div", "field",
    element("div", "path", field.path),
    field.value && element("div", "value", field.value),
    field.note && element("div", "note", field.note),
    ...links);
}

function section(id, title, rows, otherwise) {
  const made = element("section", "", element("h3", "", title), ...(rows.length ? rows : [element("p", "", otherwise)]));
  made.id = id;
  return made;
}

function nodeChips(some) {
  const chips = some.map((n) => button("chip", () => visit(n), dot(n.color), n.name));
  return chips.length ? [element("div", "chips", ...chips)] : [];
}

function details(node) {
  const { reached, ordered } = reach(node);
  const close = button("", () => select(), "×");
  close.id = "close";
  close.setAttribute("aria-label", "Close");
  return [
    close,
    element("h2", "", node.name),
    element("div", "chips",
      element("span", "chip", dot(node.color), node.kind),
      node.cluster && element("span", "chip", `cluster ${node.cluster}`),
      node.status && tinted(element("span", "chip", node.status), node.fill)),
    node.remark && element("div", "remark", node.remark),
    section("inputs", "Inputs", (node.inputs ?? []).map((f) => fieldRow(f, "←")), node.problem ?? "None."),
    section("outputs", "Outputs", (node.outputs ?? []).map((f) => fieldRow(f, "→")), "Nothing refers to an output of this node."),
    section("reach", `A change can reach (${reached.size})`, nodeChips([...reached]), "No other node."),
    ordered.size > 0 && section("ordered", `These only wait for it (${ordered.size})`, nodeChips([...ordered])),
  ].filter(Boolean);
}

// Search.

let matches = new Set(nodes);
const chosen = { kind: null, status: null };

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const passes = (n) => Object.entries(chosen).every(([key, value]) => !value || n[key] === value);
  matches = new Set(nodes.filter((n) => passes(n) && words.every((word) => n.text.includes(word))));
  const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
  byId("count").textContent = matches.size < nodes.length
    ? `${matches.size} of ${plural(nodes.length, "node")}`
    : `${plural(nodes.length, "node")}, ${plural(edges.length, "edge")}`;
  select();
  if (matches.size > 0 && matches.size < nodes.length) reveal([...matches]);
}

function filterChips(key) {
  const values = [...new Set(nodes.map((n) => n[key]).filter(Boolean))].sort();
  const chips = values.map((value) => {
    const members = nodes.filter((n) => n[key] === value);
    const chip = button("chip", () => {
      chosen[key] = chosen[key] === value ? null : value;
      chips.forEach((other, i) => other.setAttribute("aria-pressed", values[i] === chosen[key]));
      search();
    }, key === "kind" && dot(members[0].color), `${value} ${members.length}`);
    return key === "status" ? tinted(chip, members[0].fill) : chip;
  });
  return chips;
}

byId("search").addEventListener("input", search);

byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || matches.size === 0) return;
  const found = [...matches];
  const exact = !selected && found.find((n) => n.name === byId("search").value.trim());
  visit(exact || found[(found.indexOf(selected) + 1) % found.length]);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") select();
  if (event.target === byId("search") || event.ctrlKey || event.metaKey || event.altKey) return;
  const action = {
    "/": () => byId("search").focus(),
    "+": () => zoom(1.3), "=": () => zoom(1.3), "-": () => zoom(1 / 1.3), 0: () => fit(),
    ArrowLeft: () => pan(80, 0), ArrowRight: () => pan(-80, 0), ArrowUp: () => pan(0, 80), ArrowDown: () => pan(0, -80),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});

byId("zoom-in").addEventListener("click", () => zoom(1.3));
byId("zoom-out").addEventListener("click", () => zoom(1 / 1.3));
byId("fit").addEventListener("click", () => fit());

// Start.

nodes.forEach((n, i) => {
  n.card = byId(`n${i}`);
  const { e: x, f: y } = n.card.transform.baseVal[0].matrix;
  const { width, height } = n.card.querySelector(".card");
  n.box = { x, y, width: width.baseVal.value, height: height.baseVal.value };
  n.text = [n.name, n.kind, n.cluster, n.status].join(" ").toLowerCase();
  n.entering = [];
  n.leaving = [];
  n.row = button("", () => visit(n), dot(n.color), element("span", "name", n.name),
    n.status && tinted(element("span", "chip", n.status), n.fill));
  n.row.title = n.name;
});

for (const edge of edges) {
  edge.line = byId(`n${edge.from}-n${edge.to}`);
  edge.label = byId(`n${edge.from}-n${edge.to}-label`);
  edge.from = nodes[edge.from];
  edge.to = nodes[edge.to];
  edge.from.leaving.push(edge);
  edge.to.entering.push(edge);
}

const byName = new Intl.Collator("en", { numeric: true });
byId("list").append(...[...nodes].sort((a, b) => byName.compare(a.name, b.name)).map((n) => n.row));
byId("filters").append(...filterChips("kind"), ...filterChips("status"));
search();

// Until the view is moved, it follows the room that it has.
new ResizeObserver(() => view.moved || opening()).observe(canvas);
opening();
