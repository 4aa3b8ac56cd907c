// What the views share. Users' text reaches the page only as text nodes and attribute values, never as markup.

export const byId = (id) => document.getElementById(id);

function filled(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) node.style.setProperty(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child !== false && child != null));
  return node;
}

export const html = (tag, properties = {}, ...children) => filled(document.createElement(tag), properties, children);
export const svg = (tag, properties = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

export function show(id, ...children) {
  byId(id).replaceChildren();
  filled(byId(id), {}, children).hidden = false;
}

export function table(header, rows) {
  const head = html("thead", {}, html("tr", {}, header.map((name) => html("th", { scope: "col" }, name))));
  return html("div", { class: "scrolls" }, html("table", {}, head, html("tbody", {}, rows)));
}

export const decimal = (value, digits = 2) =>
  value == null ? "–" : value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
export const whole = (value) => decimal(value, 0);
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

const queryOf = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null));

// The address holds what is shown, so that Back, reloading and links work.
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const linkTo = (fields) => `#${queryOf(fields)}`;

export function wordLink(word, properties = {}) {
  const { measure, counts, top, modality } = place();
  return html("a", { href: linkTo({ word, measure, counts, top, modality }), ...properties }, html("bdi", {}, word));
}
export const chips = (words) => html("p", { class: "chips" }, words.map((word) => wordLink(word)));

async function answerOf(path, options) {
  const address = new URL(path, location.origin + location.pathname); // without any password that the page's has
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The service does not answer. Is it still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), answer);
  return answer;
}

export const get = (path, fields = {}, signal) => answerOf(`${path}?${queryOf(fields)}`, { signal });
export const post = (path, body, signal) => answerOf(path, { method: "POST", body: JSON.stringify(body), signal });

// Wraps a task so that a new call cancels the one before, whose late answer would overwrite the newer one.
export function latestOnly(task) {
  let controller;
  return async (...given) => {
    controller?.abort();
    controller = new AbortController();
    try {
      await task(controller.signal, ...given);
    } catch (error) {
      if (error.name !== "AbortError") show("problem", html("p", {}, error.message));
    }
  };
}
