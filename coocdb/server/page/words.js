// A word's neighbours, and the passages behind a pair.

import { byId, chips, counted, decimal, get, html, latestOnly, linkTo, place, post, show, table, whole, wordLink } from "./common.js";
import { graph } from "./graph.js";
import { showSimilar } from "./model.js";

const DEFAULTS = { word: "", measure: "logdice", counts: "tf", top: "15" };
const PASSAGES_AT_ONCE = 20;
const form = byId("search");
const fields = form.elements;
let shown; // what the table and the graph hold

export async function showWords(signal, info) {
  const { word, measure, counts, top, modality, pair } = { ...DEFAULTS, ...place() };
  const asked = { word, measure, counts, top, modality };
  const key = JSON.stringify([asked, info.generation]);
  const isNew = key !== shown;
  if (isNew) {
    shown = null;
    for (const name in DEFAULTS) fields[name].value = asked[name];
    document.title = word ? `${word} · coocdb` : "coocdb";
    try {
      await (word ? showNeighbors(signal, asked) : showStarters(signal, modality));
      if (word && info.model) await showSimilar(signal, word, modality);
    } catch (error) {
      if (error.name !== "AbortError") hide("starters", "found", "similar", "passages");
      if (error.word == null) throw error;
      show("problem", html("p", {}, error.message));
      if (info.model) await showSimilar(signal, word, modality); // the model may know a word that the store lacks
      const { spellings } = await get("spellings", { word, modality }, signal);
      if (spellings.length) show("starters", html("h2", {}, "Did you mean"), chips(spellings));
      return;
    }
    shown = key;
  }
  for (const node of document.querySelectorAll("[data-pair]")) node.ariaCurrent = node.dataset.pair === pair || null;
  if (word && info.keep_documents) await showPassages(signal, { u: word, v: pair, modality });
  else if (pair) show("passages", html("p", { class: "quiet" }, "This store holds counts only, so it has no passages."));
  else hide("passages");
  if (pair && !isNew) byId("passages").querySelector("h2, p").scrollIntoView({ block: "nearest" });
}

function hide(...ids) {
  for (const id of ids) byId(id).hidden = true;
}

async function showStarters(signal, modality) {
  const words = (await get("terms", { top: 80, modality }, signal)).terms.map((term) => term.word);
  hide("found", "similar");
  show("starters", html("h2", {}, words.length ? "The most frequent words" : "The store is empty"), chips(words));
}

async function showNeighbors(signal, asked) {
  const { word, measure, counts, modality } = asked;
  const { neighbors } = await get("neighbors", asked, signal);
  const links = await linksAmong(signal, neighbors, counts, modality);
  const highest = Math.max(...neighbors.map((one) => one.score), 1e-9);
  const toPair = (other) => ({ href: linkTo({ ...asked, pair: other }), "data-pair": other });
  const rows = neighbors.map((one) =>
    html("tr", {},
      html("th", { scope: "row" }, html("a", toPair(one.word), html("bdi", {}, one.word))),
      html("td", { class: "bar", "--share": Math.max(0, one.score / highest) }, decimal(one.score, measure === "count" ? 0 : 2)),
      html("td", {}, whole(one.tf)),
      html("td", {}, whole(one.df)),
      html("td", {}, onwardLink(one.word))));
  const title = html("h2", {}, "Neighbours of ", html("bdi", {}, word));
  const header = ["Word", fields.measure.selectedOptions[0]?.text ?? measure, "tf", "df", "Go"];
  show("neighbors", title, rows.length ? table(header, rows) : html("p", { class: "quiet" }, "It has none."));
  const caption = "Nearer words score higher. Curves join neighbours that go together. Choose one for its passages.";
  show("graph", graph(word, neighbors, links, toPair), html("p", { class: "quiet" }, caption));
  hide("starters");
  byId("found").hidden = false;
}

function onwardLink(word) {
  const link = wordLink(word, { class: "onward", "aria-label": `Neighbours of ${word}` });
  link.textContent = "→";
  return link;
}

// The strongest ties between the neighbours themselves, by NPMI, which has one scale whatever the measure shown.
async function linksAmong(signal, neighbors, counts, modality) {
  const pairs = neighbors.flatMap((_, i) => neighbors.slice(0, i).map((_, j) => [i, j]));
  const [u, v] = [0, 1].map((side) => pairs.map((pair) => neighbors[pair[side]].word));
  const answer = await post("pairs", { u, v, measure: ["npmi"], modality }, signal);
  return pairs
    .map(([from, to], index) => ({ from, to, strength: answer[`npmi_${counts}`][index], tf: answer.tf[index] }))
    .filter((link) => link.strength > 0 && link.tf > 1)
    .sort((a, b) => b.strength - a.strength)
    .slice(0, Math.round(1.4 * neighbors.length));
}

async function showPassages(signal, asked) {
  const list = html("ol", { class: "passages" });
  const more = html("button", { onclick: latestOnly(addPassages) }, "More passages");
  async function addPassages(signal) {
    const answer = await get("concordance", { ...asked, top: PASSAGES_AT_ONCE, offset: list.children.length, context: 8 }, signal);
    list.append(...answer.passages.map(passageItem));
    more.hidden = !answer.more;
  }
  hide("passages");
  const [counts] = await Promise.all([asked.v && get("pair", asked, signal), addPassages(signal)]);
  const words = [html("bdi", {}, asked.u), ...(asked.v ? [" and ", html("bdi", {}, asked.v)] : [])];
  const summary = counts && `${counted(counts.tf, "time")} in ${counted(counts.df, "document")} · PPMI ${decimal(counts.ppmi_tf)}`;
  show("passages", html("h2", {}, "Passages with ", words, " ", html("small", { class: "quiet" }, summary)), list, more);
}

function passageItem({ left, match, right, title, source, document: number }) {
  const origin = [title ?? source?.split(/[\\/]/).pop(), `#${number}`].filter(Boolean).join(" ");
  return html("li", {},
    html("span", { dir: "auto" }, `${left} `, html("mark", {}, match), ` ${right}`),
    html("small", { class: "quiet", title: source }, origin));
}

function search() {
  if (fields.measure.value === "g2") fields.counts.value = "tf"; // it has no meaning on df
  const hash = linkTo({ ...Object.fromEntries(new FormData(form)), word: fields.word.value.trim() });
  if (hash === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
for (const select of form.querySelectorAll("select")) select.addEventListener("change", search);
fields.word.addEventListener("input", latestOnly(async (signal) => {
  const prefix = fields.word.value.trim();
  const { terms } = await get("terms", { prefix, top: 8, modality: place().modality }, signal);
  byId("completions").replaceChildren(...terms.map((term) => html("option", { value: term.word })));
}));
