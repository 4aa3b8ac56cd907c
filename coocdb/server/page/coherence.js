// Scores of pasted topics, and a heat map of one topic's pairs.

import { byId, decimal, html, latestOnly, linkTo, post, show, table, whole } from "./common.js";

const form = byId("scoring");
const fields = form.elements;

const score = latestOnly(async (signal) => {
  const method = { measure: [fields.measure.value], top: [Number(fields.top.value)] };
  byId("problem").replaceChildren();
  byId("scored").hidden = true;
  const answer = await post("coherence", { text: fields.text.value, ...method }, signal);
  const buttons = answer.topics.map((topic) =>
    html("button", { "aria-label": `Heat map of topic ${topic.label}`, onclick: () => choose(topic) }, String(topic.label)));
  function choose(chosen) {
    answer.topics.forEach((topic, index) => (buttons[index].ariaPressed = topic === chosen));
    return explain(chosen, method);
  }
  const rows = answer.topics.map((topic, index) =>
    html("tr", {},
      html("th", { scope: "row" }, buttons[index]),
      html("td", {}, decimal(topic.score, 3)),
      html("td", { class: "text" }, topic.words.flatMap((word) => [html(topic.missing.includes(word) ? "del" : "bdi", {}, word), " "]))));
  const summary = `diversity ${decimal(answer.diversity)} · coverage ${decimal(answer.coverage)}`;
  show("scores",
    html("h2", {}, `Mean ${answer.measure} ${decimal(answer.mean, 3)} `, html("small", { class: "quiet" }, summary)),
    table(["Topic", "Score", "Words"], rows),
    answer.coverage < 1 && html("p", { class: "quiet" }, "Words struck out have no count in the store, and count against their topics."));
  show("heat");
  byId("scored").hidden = false;
  await choose(answer.topics[0]);
});

const explain = latestOnly(async (signal, topic, method) => {
  const title = html("h2", {}, `Topic ${topic.label} `);
  if (topic.words.length < 2) return show("heat", title, html("p", { class: "quiet" }, "It has no pair of words."));
  const { explanation } = await post("coherence", { topics: [topic.words], ...method, explain: true }, signal);
  title.append(html("small", { class: "quiet" }, "weakest word: ", html("bdi", {}, explanation.weakest)));
  show("heat", title, heatMap(explanation));
});

function heatMap({ words: scored, pairs }) {
  const words = scored.map((one) => one.word);
  const byWords = new Map(pairs.map((pair) => [JSON.stringify([pair.first, pair.second]), pair]));
  // Pairs never seen sit at the measure's floor, and would leave the others no colour.
  const scale = Math.max(...pairs.filter((pair) => pair.n).map((pair) => Math.abs(pair.score)), 1e-9);
  function cell(row, column) {
    const pair = byWords.get(JSON.stringify([words[Math.min(row, column)], words[Math.max(row, column)]]));
    if (!pair) return html("td");
    const title = `${pair.first}, ${pair.second}: ${decimal(pair.score, 3)} from a count of ${whole(pair.n)}`;
    if (!pair.n) return html("td", { class: "unseen", title }, "·");
    const link = html("a", { href: linkTo({ word: pair.first, pair: pair.second }), tabindex: row < column ? 0 : -1 }, decimal(pair.score));
    return html("td", { class: pair.score < 0 ? "apart" : "together", "--share": Math.abs(pair.score) / scale, title }, link);
  }
  const rows = words.map((word, row) => html("tr", {}, html("th", { scope: "row" }, word), words.map((_, column) => cell(row, column))));
  const map = table(["", ...words.map((word) => html("span", {}, word))], rows);
  map.classList.add("heat");
  return map;
}

export function scoreTopics(topics) {
  fields.text.value = `[${topics.map((topic) => JSON.stringify(topic)).join(",\n ")}]`;
  location.hash = linkTo({ view: "coherence" });
  score();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  score();
});
fields.measure.addEventListener("change", () => fields.text.value && form.requestSubmit());
fields.text.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
