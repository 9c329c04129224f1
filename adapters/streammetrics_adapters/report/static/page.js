// Draws a `Page` (content.py). A report carries its own; the live page polls for it.
"use strict";

const report = byId("content") && JSON.parse(byId("content").textContent);

function card(card) {
  const [first, ...others] = card.notes;
  const kind = ["card", card.state, card.stale && "stale", card.chosen && "chosen"].filter(Boolean).join(" ");
  const title = el("h2", {}, el("span", { title: card.title }, card.title), pill(card.state));
  return el(
    "article",
    { class: kind, key: card.title },
    el("div", {}, title, [ending(first, card.until), ...others].map(small)),
    tiles(card.tiles),
    card.notices.map((item) => notice(item, "since ")),
  );
}

function control({ title, name, resets }) {
  const select = el("select", { name });
  const node = el("label", {}, small(title), select);
  select.onchange = () => choose({ ...Object.fromEntries(resets.map((each) => [each, ""])), [name]: select.value });
  node.draw = ({ options, value }) => {
    patch(select, options.map(([key, text]) => Object.assign(new Option(text, key), { key })));
    // Setting it again would undo the reader's move through the open list.
    if (value !== node.value || document.activeElement !== select) select.value = value;
    node.value = value;
  };
  return node;
}

function panel({ title, kind, width, anchor }) {
  const [note, scope] = [el("small"), el("small")];
  let links = [];
  const caption = (text) => patch(note, el("span", {}, text), links.map(([words, target]) => link(target, words)));
  const body = { chart, slider, listing, facts, log }[kind](caption);
  const node = el("article", { class: "panel", "aria-label": title, "data-anchor": anchor }, el("hgroup", {}, el("h3", {}, title), scope), note, body);
  node.style.setProperty("--width", width); // before any chart measures its room
  node.discard = body.discard;
  node.draw = (panel) => {
    node.style.setProperty("--width", panel.width);
    links = panel.links;
    if (kind !== "listing") caption(panel.note);
    patch(scope, new Text(ending(panel.scope, panel.until)));
    body.draw(panel);
  };
  return node;
}

function draw(page) {
  patch(byId("title"), new Text(page.title));
  patch(byId("cards"), page.cards.map(card));
  showWidgets(byId("controls"), page.controls, (item) => item.name, control);
  // Another monitor's panels start afresh, without this one's filter, order or threshold.
  showWidgets(byId("panels"), page.panels, (item) => `${page.monitor} ${item.kind} ${item.title}`, panel);
}

function entitle(...parts) {
  document.title = [...parts, "streammetrics"].filter(Boolean).join(" · ");
}

function showStatus(state, ...content) {
  byId("link").className = state;
  patch(byId("link"), content);
}

function address(choices) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(choices)) value ? query.set(name, value) : query.delete(name);
  return `?${query}`;
}

async function choose(choices) {
  if (report) {
    const wanted = ({ only_with }) => Object.entries(only_with).every(([name, value]) => choices[name] === value);
    draw({ ...report, panels: report.panels.filter(wanted) });
  } else {
    history.pushState(null, "", address(choices));
    await poll();
  }
  const anchored = (name) => choices[name] && document.querySelector(`[data-anchor="${name}"]`);
  const opened = Object.keys(choices).map(anchored).find(Boolean) ?? ("group" in choices && document.querySelector(".chosen"));
  if (opened) opened.scrollIntoView({ block: "nearest" });
}

let timer, latest, answered;
async function poll(background = false) {
  clearTimeout(timer);
  const hidden = document.hidden;
  const extra = hidden ? { view: "cards" } : background ? { background: "1" } : {};
  // Without the address's user name and password, which `fetch` would refuse.
  const url = new URL(`page.json${address(extra)}`, location.origin + location.pathname);
  const read = (reply) => (reply.ok ? reply.json() : reply.status);
  const request = (latest = fetch(url, { signal: AbortSignal.timeout(10000) }).then(read, () => 0));
  const page = await request.catch(() => 0);
  if (request !== latest) return;
  document.body.classList.toggle("unanswered", typeof page === "number");
  if (page === 401) {
    entitle("Sign in again");
    return showStatus("offline", new Text("The token has changed. "), el("a", { href: location.href }, "Sign in again"));
  }
  timer = setTimeout(poll, 1000 * (page.refresh ?? 1) * (hidden ? 2 : 1), true);
  if (typeof page === "number") {
    const problem = page ? `The server answers with error ${page}` : "No answer";
    entitle(problem);
    return showStatus("offline", new Text(`${problem}${answered ? ` since ${clock(answered)}` : ""}; retrying`));
  }
  answered = Date.now() / 1000;
  entitle(page.alarm.replace(/./, (letter) => letter.toUpperCase()));
  showStatus(page.status.state, new Text(`● ${page.status.text}`));
  if (hidden) return;
  // The first answer shows a monitor that is firing. From then on, only the reader changes it.
  if (page.cards.length > 1) history.replaceState(null, "", address({ monitor: page.monitor }));
  // Rows that move under a pressed button would swallow the click.
  if (!document.querySelector("main :is(button, input):active")) draw(page);
}

document.onclick = ({ target }) => target.dataset?.choose && choose(JSON.parse(target.dataset.choose));
matchMedia("(prefers-color-scheme: dark)").onchange = redrawCharts;
// Charts do not follow the paper's width by themselves, so the page takes that width beforehand.
onbeforeprint = onafterprint = ({ type }) => {
  document.documentElement.classList.toggle("printing", type === "beforeprint");
  redrawCharts();
};

if (report) {
  document.body.className = "report";
  entitle(report.title);
  choose({});
} else {
  onpopstate = document.onvisibilitychange = () => poll();
  poll();
}
