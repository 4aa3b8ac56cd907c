// The served model: its topics as a tree, and a word's nearest words.

import { scoreTopics } from "./coherence.js";
import { byId, chips, counted, decimal, get, html, show, table, wordLink } from "./common.js";

const [SHOWN_WORDS, SUMMARY_WORDS, SCORED_WORDS, SIMILAR_WORDS] = [30, 8, 10, 8];
let shownGeneration;

export async function showModel(signal, info) {
  if (!info.model) return show("tree", html("p", {}, "Start the service with --model to browse a model."));
  if (shownGeneration === info.generation) return; // so that the open branches stay open
  const { topics, levels, tree, coherence } = await get("topics", { top: SHOWN_WORDS }, signal);
  const note = (text) => html("small", { class: "quiet" }, text);
  function branch({ level, topic, share, words, children }) {
    // The scores end with the finest level, and may lack those above it.
    const score = coherence?.scores[topics.length - levels.slice(level).reduce((a, b) => a + b) + topic];
    const notes = [children.length && counted(children.length, "subtopic"), score != null && `${coherence.measure} ${decimal(score)}`];
    return html("details", {},
      html("summary", {},
        note(`${levels.length > 1 ? `${level}.` : ""}${topic} · ${decimal(100 * share, 1)}%`), " ",
        html("bdi", {}, words.slice(0, SUMMARY_WORDS).join(" ") || "(collapsed)"), " ",
        note(notes.filter(Boolean).join(" · "))),
      chips(words),
      children.map(branch));
  }
  show("tree",
    html("h2", {}, `${levels.join(" → ")} topics `, coherence && note(`mean ${coherence.measure} ${decimal(coherence.mean, 3)}`)),
    tree.map(branch),
    html("button", { onclick: () => scoreTopics(topics.map((words) => words.slice(0, SCORED_WORDS))) }, "Score these topics"));
  shownGeneration = info.generation;
}

export async function showSimilar(signal, word, modality) {
  byId("similar").hidden = true;
  const answer = await get("similar", { word, modality, to: modality, top: SIMILAR_WORDS, why: 1 }, signal).catch((error) => {
    if (error.error == null) throw error; // otherwise the model merely lacks this word or modality
  });
  if (!answer) return;
  const rows = answer.similar.map((one) =>
    html("tr", {},
      html("th", { scope: "row" }, wordLink(one.word)),
      html("td", {}, decimal(one.similarity)),
      html("td", { class: "text quiet" }, one.shared[0]?.words.join(" "))));
  show("similar", html("h2", {}, "Similar to ", html("bdi", {}, word), " in the model"), table(["Word", "Cosine", "Shared topic"], rows));
}
