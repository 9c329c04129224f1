// The bodies of panels, one for each kind in content.py. Each is an element with a `draw` method.
"use strict";

const ROWS_DRAWN = 100;
const ROWS_WITHOUT_FILTER = 25;
const touch = matchMedia("(pointer: coarse)");
const printing = () => document.documentElement.classList.contains("printing");

function chart() {
  const node = el("div", { class: "chart" });
  let panel, drawn;
  let near = true;
  node.draw = (next = panel) => {
    panel = next;
    // Drawing is most of the page's work, so a chart far out of sight waits until it comes near.
    if (!panel || !node.clientWidth || !(near || printing())) return;
    const figure = dressed(node, panel.figure);
    const state = JSON.stringify(figure);
    if (state === drawn) return;
    Plotly.react(node, figure.data, figure.layout, { displayModeBar: false, showTips: false });
    if (!drawn) node.on("plotly_relayout", (change) => panel.zooms && zoom(change));
    drawn = state;
  };
  const resized = new ResizeObserver(() => requestAnimationFrame(() => node.draw()));
  const approached = new IntersectionObserver((entries) => {
    near = entries.at(-1).isIntersecting;
    node.draw();
  }, { rootMargin: "100%" });
  [resized, approached].forEach((observer) => observer.observe(node));
  node.discard = () => {
    [resized, approached].forEach((observer) => observer.disconnect());
    Plotly.purge(node);
  };
  return node;
}

// A copy of the figure, in the page's size and colours, and with its dot at the slider's rates.
function dressed(node, figure) {
  const { data, layout } = structuredClone(figure);
  const { color, fontFamily } = getComputedStyle(byId("title"));
  const dot = data.find((trace) => trace.meta);
  const rates = document.querySelector(".slider")?.rates;
  if (dot && rates) [dot.x, dot.y] = dot.meta.map((rate) => [rates[rate]]);
  for (const { textfont } of data) if (textfont) textfont.color = getComputedStyle(node).color;
  Object.assign(layout, {
    width: node.clientWidth,
    height: node.clientHeight,
    font: { color, family: fontFamily, size: 11 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    uirevision: location.search || "kept",
    dragmode: touch.matches ? false : "zoom", // a finger must scroll the page
  });
  return { data, layout };
}

// Dragging over a chart asks for that time in finer periods, and a double click goes back.
function zoom(change) {
  const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
  const seconds = (time) => new Date(`${time} 00:00`.split(" ", 2).join("T").replace(/T(\d\d)$/, "T$1:00")) / 1000;
  const [since, until] = ends[0] === undefined ? ["", ""] : ends.map(seconds);
  if (Object.keys(change).some((name) => name.startsWith("xaxis."))) choose({ since, until });
}

const redrawCharts = () => document.querySelectorAll(".chart").forEach((node) => node.draw());

function slider() {
  let panel, chosen;
  const range = el("input", { type: "range", "aria-label": "Threshold" });
  const typed = el("input", { type: "number", step: "any", "aria-label": "Type a threshold" });
  const readout = el("div");
  const node = el("div", { class: "slider" }, el("p", {}, range, typed), readout);
  node.draw = (next = panel) => {
    panel = next;
    const threshold = chosen ?? panel.threshold;
    [range.min, range.max, range.step] = panel.limits;
    range.value = threshold;
    if (document.activeElement !== typed) typed.value = threshold;
    const { tp, fp, exact } = countsAt(panel, threshold);
    const [fn, tn] = [panel.positives - tp, panel.negatives - fp];
    node.rates = { precision: tp / (tp + fp), recall: tp / (tp + fn), f1: (2 * tp) / (2 * tp + fp + fn), fpr: fp / (fp + tn) };
    const about = exact ? "" : "≈";
    const digits = panel.weighted && tp + fp + fn + tn < 1000 ? 2 : 0;
    const counts = { "True positives": tp, "False positives": fp, "False negatives": fn, "True negatives": tn };
    const count = ([label, value]) => ({
      label: panel.weighted ? `${label}, weighted` : label,
      value: about + Math.abs(value).toLocaleString("en-US", { maximumFractionDigits: digits }),
    });
    const rate = (label) => {
      const value = node.rates[label.toLowerCase()];
      return { label, value: Number.isNaN(value) ? "–" : about + Math.abs(value).toFixed(4) };
    };
    patch(readout, tiles([...Object.entries(counts).map(count), ...["Precision", "Recall", "F1", "FPR"].map(rate)]));
    redrawCharts();
  };
  node.oninput = ({ target }) => {
    if (Number.isFinite(target.valueAsNumber)) chosen = target.valueAsNumber;
    node.draw();
  };
  return node;
}

// Between two of the panel's thresholds, the counts are interpolated.
function countsAt({ thresholds, tp, fp }, threshold) {
  const above = thresholds.findIndex((each) => each >= threshold);
  const [i, j] = above < 0 ? [tp.length - 1, tp.length - 1] : [Math.max(above - 1, 0), above];
  const share = i === j ? 1 : (threshold - thresholds[i]) / (thresholds[j] - thresholds[i]);
  const between = (counts) => (1 - share) * counts[i] + share * counts[j];
  return { tp: between(tp), fp: between(fp), exact: share === 1 || (tp[i] === tp[j] && fp[i] === fp[j]) };
}

// A filter finds a name whatever its case, and whichever kind of space either of them has.
const folded = (text) => text.normalize("NFKC").toLowerCase();

function listing(caption) {
  let panel, column, sign;
  let limit = ROWS_DRAWN;
  const table = el("table");
  const search = el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the rows" });
  const more = el("button", { class: "more" });
  const node = el("div", {}, search, el("div", { class: "scroll" }, table, more));

  function compare(first, second) {
    const [a, b] = [first[column][1], second[column][1]];
    if (a === null || b === null) return (a === null) - (b === null); // undefined goes last
    return sign * (typeof a === "string" || typeof b === "string" ? String(a).localeCompare(b, undefined, { numeric: true }) : a - b);
  }
  node.draw = (next = panel) => {
    if (String(next.columns) !== String(panel?.columns)) column = undefined;
    panel = next;
    const { columns, rows } = panel;
    const wanted = folded(search.value);
    const matches = ([text, value]) => typeof value === "string" && folded(`${text}\n${value}`).includes(wanted);
    const shown = rows.filter((row) => !wanted || row.some(matches));
    if (column !== undefined) shown.sort(compare);
    const direction = sign > 0 ? "ascending" : "descending";
    const order = column === undefined ? panel.order : `Sorted by ${columns[column]}, ${direction}.`;
    caption(`${panel.note} ${order}`);
    search.hidden = rows.length <= ROWS_WITHOUT_FILTER && !wanted;
    more.hidden = shown.length <= limit;
    more.textContent = `${limit.toLocaleString()} of ${shown.length.toLocaleString()} rows. Show more`;

    // One column of intervals stands beside its values. With more, each goes under its value.
    const noted = columns.map((_, i) => rows.some((row) => row[i][2]));
    const beside = noted.filter(Boolean).length === 1 ? noted.indexOf(true) : -1;
    const kinds = columns.map((_, i) => (rows.some((row) => typeof row[i][1] === "string") ? "text" : ""));
    const head = (text, i) => [
      el("th", { class: kinds[i], "aria-sort": column === i && direction }, el("button", { value: String(i) }, text)),
      i === beside && el("th", { class: "note" }, "95% interval"),
    ];
    const cell = ([text, , note, state, target], i) => [
      el(
        "td",
        { class: state === "best" ? "best" : kinds[i], title: kinds[i] && text.length > 40 && text },
        link(target, text),
        state !== "best" && pill(state),
        i !== beside && small(note),
      ),
      i === beside && el("td", { class: "note" }, note),
    ];
    const row = (cells) => el("tr", { key: cells[0][1] }, cells.map(cell));
    table.hidden = !rows.length;
    const none = !shown.length && el("tr", {}, el("td", { class: "text", colspan: 99 }, "No row matches."));
    patch(table, el("thead", {}, el("tr", {}, columns.map(head))), el("tbody", {}, shown.slice(0, limit).map(row), none));
  };
  // A third click on a heading goes back to the table's own order.
  table.onclick = ({ target }) => {
    if (!target.matches("th button")) return;
    const i = Number(target.value);
    [column, sign] = column !== i ? [i, 1] : sign > 0 ? [i, -1] : [];
    node.draw();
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
  node.draw = (panel) => patch(node, tiles(panel.tiles, panel.prose ? "prose" : ""));
  return node;
}

function notice({ state, text, since, link: target }, prefix) {
  const key = JSON.stringify(target ?? state);
  return el("p", { class: "notice", key }, pill(state), link(target, text), small(since && prefix + clock(since)));
}

function log() {
  const node = el("div", { class: "scroll" });
  node.draw = (panel) => patch(node, panel.notices.map((item) => Object.assign(notice(item, ""), { key: item.since })));
  return node;
}
