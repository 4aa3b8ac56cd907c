import { byId, counted, get, html, latestOnly, place, whole } from "./common.js";
import "./coherence.js";
import { showModel } from "./model.js";
import { showWords } from "./words.js";

const VIEWS = ["words", "coherence", "model"];

const route = latestOnly(async (signal) => {
  const view = VIEWS.includes(place().view) ? place().view : "words";
  byId("problem").replaceChildren();
  for (const name of VIEWS) {
    const link = document.querySelector(`[data-view=${name}]`);
    byId(name).hidden = name !== view;
    link.ariaCurrent = name === view ? "page" : null;
    if (name === view) link.href = location.hash || "#view=words"; // so that coming back finds it as it was
  }
  const info = await get("info", {}, signal);
  showInfo(info);
  if (view === "words") await showWords(signal, info);
  if (view === "model") await showModel(signal, info);
});

function showInfo(info) {
  const sizes = ["document", "token", "term"].map((noun) => counted(info[`${noun}s`], noun));
  byId("sizes").textContent = [...sizes, `window ${info.window}`, `generation ${whole(info.generation)}`].join(" · ");
  document.querySelector("[data-view=model]").hidden = !info.model;
  const { modality } = byId("search").elements;
  const names = Object.keys(info.modalities);
  modality.replaceChildren(...names.map((name) => html("option", { value: name }, name)));
  modality.value = place().modality ?? info.main_modality;
  modality.parentElement.hidden = modality.disabled = names.length < 2;
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input, textarea, select") && !byId("words").hidden) {
    event.preventDefault();
    byId("search").elements.word.select();
    byId("search").elements.word.focus();
  }
});
route();
