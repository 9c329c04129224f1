// Draws a `Page` (content.py). A report carries its own; the live page polls for it.
// Text enters the document through `el` alone, as text nodes, so it can never become markup.
"use strict";

const POLL_MS = 1000;
const ROWS_DRAWN = 100;
const byId = (id) => document.getElementById(id);
const dark = matchMedia("(prefers-color-scheme: dark)");
const touch = matchMedia("(pointer: coarse)");

function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

const small = (text) => text && el("small", {}, text);
const pill = (state) => state && el("span", { className: `pill ${state}` }, state);

function clock(seconds) {
  const time = new Date(seconds * 1000);
  const today = time.toDateString() === new Date().toDateString();
  return today ? time.toLocaleTimeString() : time.toLocaleString();
}

// Makes `parent` show `items`. A node lives as long as its item, and is redrawn only when that
// changes, so that focus, zoom, sorting and scrolling survive each update.
function sync(parent, items, create) {
  const old = new Map([...parent.children].map((node) => [node.key, node]));
  const nodes = items.map((item) => old.get(item.title) ?? Object.assign(create(item), { key: item.title }));
  for (const node of old.values()) {
    if (nodes.includes(node)) continue;
    node.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
    node.remove();
  }
  nodes.forEach((node, i) => parent.children[i] === node || parent.insertBefore(node, parent.children[i]));
  nodes.forEach((node, i) => {
    const state = JSON.stringify(items[i]);
    if (node.state !== state) node.draw(items[i]);
    node.state = state;
  });
}

function tiles(items) {
  const tile = ({ label, value, notes }) => el("div", {}, small(label), el("b", {}, value), notes.map(small));
  return el("div", { className: "tiles" }, items.map(tile));
}

function notice({ state, text, since, link }, prefix) {
  const words = link.monitor ? el("button", { onclick: () => choose(link) }, text) : el("span", {}, text);
  return el("p", { className: "notice" }, pill(state), words, small(since && prefix + clock(since)));
}

function card() {
  const node = el("article");
  node.draw = (card) => {
    node.className = `card ${card.state}`;
    node.replaceChildren(
      el("div", {}, el("h2", {}, card.title, pill(card.state)), card.notes.map(small)),
      tiles(card.tiles),
      ...card.notices.map((item) => notice(item, "since ")),
    );
  };
  return node;
}

function control({ title, name }) {
  const select = el("select", { name, onchange: () => choose({ [name]: select.value }) });
  const node = el("label", {}, small(title), select);
  node.draw = ({ options, value }) =>
    select.replaceChildren(...options.map(([key, text]) => new Option(text, key, false, key === value)));
  return node;
}

function chart() {
  const node = el("div", { className: "chart" });
  // Panels change width when their neighbours come and go, which plotly does not notice.
  new ResizeObserver(() => node.isConnected && node.data && Plotly.Plots.resize(node)).observe(node);
  // Redrawing is most of the page's work, so a chart far out of sight waits until it comes near.
  let seen = true;
  let behind = false;
  new IntersectionObserver((entries) => {
    seen = entries.at(-1).isIntersecting;
    if (seen && behind) node.draw();
  }, { rootMargin: "100%" }).observe(node);
  node.draw = ({ figure } = node.panel) => {
    node.panel = { figure };
    behind = !seen && node.data;
    if (behind) return;
    const { data, layout } = structuredClone(figure);
    const { color, fontFamily } = getComputedStyle(byId("title"));
    const dot = data.find((trace) => trace.meta);
    const cut = document.querySelector(".slider")?.cut;
    if (dot && cut) [dot.x, dot.y] = dot.meta.map((rate) => [cut.rates[rate]]);
    layout.font = { color, family: fontFamily, size: 11 };
    layout.paper_bgcolor = layout.plot_bgcolor = "rgba(0,0,0,0)";
    for (const { textfont } of data) if (textfont) textfont.color = getComputedStyle(node).color;
    layout.uirevision = location.search || "kept";
    layout.dragmode = touch.matches ? false : "zoom"; // a finger must scroll the page
    Plotly.react(node, data, layout, { displayModeBar: false, showTips: false });
  };
  return node;
}

function redrawCharts(wanted = () => true) {
  for (const node of document.querySelectorAll(".chart")) if (node.panel?.figure.data.some(wanted)) node.draw();
}

function slider() {
  let cuts, labels, chosen;
  const input = el("input", { type: "range", ariaLabel: "Threshold" });
  const readout = el("div");
  const value = el("b");
  const node = el("div", { className: "slider" }, el("label", {}, input, value), readout);
  const show = () => {
    node.cut = cuts[input.value];
    input.ariaValueText = value.textContent = node.cut.text;
    readout.replaceChildren(tiles(labels.map((label, i) => ({ label, value: node.cut.values[i], notes: [] }))));
    redrawCharts((trace) => trace.meta);
  };
  input.oninput = () => {
    chosen = cuts[input.value].threshold;
    show();
  };
  node.draw = (panel) => {
    ({ cuts, labels } = panel);
    const distances = cuts.map((cut) => Math.abs(cut.threshold - (chosen ?? panel.threshold)));
    input.max = cuts.length - 1;
    input.value = distances.indexOf(Math.min(...distances));
    show();
  };
  return node;
}

function listing() {
  let panel, column, sign;
  let limit = ROWS_DRAWN;
  const grid = el("table");
  const search = el("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the rows" });
  const more = el("button", { className: "more" });
  const node = el("div", {}, search, el("div", { className: "scroll" }, grid, more));

  function compare(first, second) {
    const [a, b] = [first[column][1], second[column][1]];
    if (a === null || b === null) return (a === null) - (b === null); // undefined goes last
    return sign * (typeof a === "string" ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
  }
  function sortBy(i) {
    [column, sign] = [i, column === i ? -sign : 1];
    node.draw();
  }
  node.draw = (next = panel) => {
    panel = next;
    const { columns, rows } = panel.table;
    const align = (i) => ({ className: typeof rows[0]?.[i][1] === "string" ? "text" : "" });
    // Intervals get a column of their own, so that the figures stay in line.
    const noted = columns.map((_, i) => rows.some((row) => row[i][2]));
    const head = (text, i) => {
      const ariaSort = column === i ? (sign > 0 ? "ascending" : "descending") : null;
      const button = el("button", { onclick: () => sortBy(i) }, text);
      return [el("th", { ...align(i), ariaSort }, button), noted[i] && el("th", { className: "note" }, "95% interval")];
    };
    const cell = ([text, value, note, state], i) => {
      const link = panel.link && i === 0 && el("button", { onclick: () => choose({ [panel.link]: value }) }, text);
      return [el("td", align(i), link || text, pill(state)), noted[i] && el("td", { className: "note" }, note)];
    };
    const shown = rows.filter(([[name]]) => name.toLowerCase().includes(search.value.toLowerCase()));
    if (column !== undefined) shown.sort(compare);
    search.hidden = rows.length <= 25;
    more.hidden = shown.length <= limit;
    more.textContent = `${limit.toLocaleString()} of ${shown.length.toLocaleString()} rows. Show more`;
    const focus = [...grid.querySelectorAll("button")].indexOf(document.activeElement);
    grid.replaceChildren(
      el("thead", {}, el("tr", {}, columns.map(head))),
      el("tbody", {}, shown.slice(0, limit).map((row) => el("tr", {}, row.map(cell)))),
    );
    grid.querySelectorAll("button")[focus]?.focus({ preventScroll: true });
  };
  search.oninput = () => node.draw();
  more.onclick = () => {
    limit *= 10;
    node.draw();
  };
  return node;
}

function facts() {
  const node = el("div");
  node.draw = (panel) => node.replaceChildren(tiles(panel.tiles));
  return node;
}

function feed() {
  const node = el("div", { className: "scroll" });
  node.draw = (panel) => node.replaceChildren(...panel.notices.map((item) => notice(item, "")));
  return node;
}

function panel({ title, kind, width }) {
  const body = { chart, slider, listing, facts, feed }[kind]();
  const [note, scope] = [el("small"), el("small")];
  const node = el("article", { className: "panel" }, el("hgroup", {}, el("h3", {}, title), scope), note, body);
  node.style.setProperty("--width", width); // before any chart measures its room
  node.draw = (panel) => {
    node.style.setProperty("--width", panel.width);
    note.textContent = panel.note;
    scope.textContent = panel.scope;
    body.draw(panel);
  };
  return node;
}

function draw(page) {
  const firing = page.cards.some((card) => card.state === "firing");
  document.title = [firing && "Firing", page.title, "streammetrics"].filter(Boolean).join(" · ");
  byId("title").textContent = page.title;
  sync(byId("cards"), page.cards, card);
  sync(byId("controls"), page.controls, control);
  sync(byId("panels"), page.panels, panel);
}

function choose(choices) {
  const query = new URLSearchParams(location.search);
  // Unless it is named, the monitor shown is the one that is firing, which may change.
  const monitor = document.querySelector("[name=monitor]")?.value;
  for (const [name, value] of Object.entries({ monitor, ...choices })) {
    value ? query.set(name, value) : query.delete(name);
  }
  history.pushState(null, "", `?${query}`);
  byId("controls").scrollIntoView({ block: "nearest" });
  poll();
}

let timer, latest, answered;
async function poll() {
  clearTimeout(timer);
  const url = new URL(`page.json${location.search}`, location.origin + location.pathname);
  const request = (latest = fetch(url, { signal: AbortSignal.timeout(10000) }).then((reply) => reply.json()));
  const page = await request.catch(() => null);
  if (request !== latest) return;
  if (!document.hidden) timer = setTimeout(poll, POLL_MS);
  if (page) answered = Date.now() / 1000;
  byId("link").className = page ? "ok" : "offline";
  byId("link").textContent = page ? "● live" : `No answer${answered ? ` since ${clock(answered)}` : ""}; retrying`;
  // Redrawing under a pressed button would swallow the click.
  if (page && !document.querySelector("main :is(button, input):active")) draw(page);
}

dark.onchange = () => redrawCharts();
if (byId("content")) {
  document.body.className = "report";
  draw(JSON.parse(byId("content").textContent));
} else {
  onpopstate = document.onvisibilitychange = poll;
  poll();
}
