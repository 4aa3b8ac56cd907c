// The served model: its topics as a tree, and a word's nearest words.

import { scoreTopics } from "./coherence.js";
import { chips, counted, decimal, get, html, show } from "./common.js";

const [SHOWN_WORDS, SUMMARY_WORDS] = [30, 8];
let shownGeneration;

export async function showModel(signal, info) {
  if (!info.model) return show("tree", html("p", {}, "Start the service with --model to browse a model."));
  if (shownGeneration === info.generation) return; // so that the open branches stay open
  const { topics, shares, coherence } = await get("topics", { top: SHOWN_WORDS }, signal);
  const branches = topics.map((words, number) =>
    html("details", {},
      html("summary", {},
        html("small", { class: "quiet" }, `${number} · ${decimal(100 * shares[number], 1)}%`), " ",
        words.slice(0, SUMMARY_WORDS).join(" ") || "(collapsed)", " ",
        coherence && html("small", { class: "quiet" }, decimal(coherence.scores[number]))),
      chips(words)));
  show("tree",
    html("h2", {}, counted(topics.length, "topic"), " ",
      coherence && html("small", { class: "quiet" }, `mean ${coherence.measure} ${decimal(coherence.mean, 3)}`)),
    branches,
    html("button", { onclick: () => scoreTopics(topics.map((words) => words.slice(0, 10))) }, "Score these topics"));
  shownGeneration = info.generation;
}

export async function showSimilar() {}
