// Building and updating the document.
// Text enters it through `el` alone, as text nodes, so it can never become markup.
"use strict";

const byId = (id) => document.getElementById(id);

// `key` names an element among its siblings, so that `patch` can follow it when they move.
function el(tag, { key, ...attributes } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), { key });
  for (const [name, value] of Object.entries(attributes)) if (value) node.setAttribute(name, value);
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

const small = (text) => text && el("small", {}, text);
const pill = (state) => state && el("span", { class: `pill ${state}` }, state);

// A button that makes choices, a download if `target` is an address, or else plain text.
function link(target, text) {
  if (typeof target === "string") return el("a", { href: target, download: "samples.csv" }, text);
  return target ? el("button", { "data-choose": JSON.stringify(target) }, text) : el("span", {}, text);
}

function clock(seconds) {
  const time = new Date(seconds * 1000);
  const today = time.toDateString() === new Date().toDateString();
  return today ? time.toLocaleTimeString() : time.toLocaleString();
}

const ending = (text, until) => (until === null ? text : `${text} up to ${clock(until)}`);

function tiles(items, kind = "") {
  const tile = ({ label, value, notes = [] }) =>
    el("div", { key: label }, small(label), el("b", {}, value), notes.map(small));
  return el("div", { class: `tiles ${kind}` }, items.map(tile));
}

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

// Makes `parent`'s children be `nodes`. A node that is moved loses focus and selection, so the
// others move around the one that has either.
function arrange(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  const held = nodes.find((node) => node.parentNode && (node.contains(document.activeElement) || isSelected(node)));
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === held || node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

// Makes `parent` look as if its children were `fresh`, by changing only what differs. Elements
// stay the same ones, and so keep focus. Text that the reader has selected is left as it is.
function patch(parent, ...fresh) {
  const old = byIdentity([...parent.childNodes]);
  const nodes = [...byIdentity(fresh.flat(2).filter(Boolean))].map(([identity, next]) => {
    const node = old.get(identity);
    if (!node) return next;
    if (node instanceof Text) {
      if (node.data !== next.data && !isSelected(node)) node.data = next.data;
      return node;
    }
    for (const name of node.getAttributeNames()) if (!next.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of next.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    patch(node, [...next.childNodes]);
    return node;
  });
  arrange(parent, nodes);
}

// Nodes by their tag, their key, and their place among those that share both.
function byIdentity(nodes, name = (node) => `${node.nodeName} ${node.key}`) {
  const counts = new Map();
  return new Map(nodes.map((node) => {
    const count = (counts.get(name(node)) ?? 0) + 1;
    counts.set(name(node), count);
    return [`${count} ${name(node)}`, node];
  }));
}

// Makes `parent` show `items` by widgets, which are elements with a `draw` method. A widget lives
// as long as its item's name, so that its zoom, order, filter or threshold survives each update.
function showWidgets(parent, items, name, create) {
  const old = new Map([...parent.children].map((node) => [node.key, node]));
  const nodes = [...byIdentity(items, name)].map(([key, item]) => old.get(key) ?? Object.assign(create(item), { key }));
  for (const node of old.values()) if (!nodes.includes(node)) node.discard?.();
  arrange(parent, nodes);
  nodes.forEach((node, i) => node.draw(items[i]));
}
