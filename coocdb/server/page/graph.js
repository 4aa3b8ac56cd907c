// A word amid its neighbours. They stand on a ring, ordered so that linked ones are side by side.

import { svg } from "./common.js";

const [WIDTH, HEIGHT, NEAREST, FARTHEST] = [640, 540, 135, 215];
const LONGEST_LABEL = 16;
const MOST_LEVEL_LABELS = 20; // more would collide, so they are turned along their spokes

export function graph(word, neighbors, links, toPair) {
  const scores = neighbors.map((one) => one.score);
  const [lowest, highest] = [Math.min(...scores), Math.max(...scores)];
  const mostFrequent = Math.max(...neighbors.map((one) => one.tf));
  const isCrowded = neighbors.length > MOST_LEVEL_LABELS;
  const order = ringOrder(neighbors.length, links);
  const nodes = neighbors.map((one, index) => {
    const angle = (2 * Math.PI * (order.indexOf(index) + 0.25)) / neighbors.length - Math.PI / 2;
    const strength = highest > lowest ? (one.score - lowest) / (highest - lowest) : 1;
    const reach = FARTHEST - strength * (FARTHEST - NEAREST) * (isCrowded ? 0.6 : 1);
    const radius = (isCrowded ? 3 : 5) * (1 + 1.4 * Math.sqrt(one.tf / mostFrequent));
    return { word: one.word, angle, strength, radius, x: reach * Math.cos(angle), y: reach * Math.sin(angle) };
  });
  const height = isCrowded ? WIDTH : HEIGHT;
  return svg("svg", { viewBox: `${-WIDTH / 2} ${-height / 2} ${WIDTH} ${height}`, role: "group", "aria-label": `Graph of ${word}` },
    nodes.map(({ x, y, strength }) => svg("line", { class: "spoke", x2: x, y2: y, "stroke-width": 1 + 2 * strength })),
    links.map(({ from, to, strength }) => curve(nodes[from], nodes[to], strength)),
    nodes.map((node) =>
      svg("a", { ...toPair(node.word), tabindex: -1 }, // the table has the same links
        svg("title", {}, node.word),
        svg("circle", { cx: node.x, cy: node.y, r: node.radius, "--share": node.strength }),
        label(node, isCrowded))),
    svg("circle", { class: "centre", r: 13 }),
    svg("text", { class: "centre", y: 34, "text-anchor": "middle" }, shortened(word)));
}

function ringOrder(size, links) {
  const chains = Array.from({ length: size }, (_, index) => [index]);
  for (const { from, to } of links) { // strongest first
    const [left, right] = [from, to].map((node) => chains.find((chain) => chain.includes(node)));
    if (left === right) continue;
    if (left.indexOf(from) < left.length / 2) left.reverse();
    if (right.indexOf(to) >= right.length / 2) right.reverse();
    left.push(...right.splice(0));
  }
  return chains.flat();
}

function curve(a, b, strength) {
  const d = `M${a.x} ${a.y} Q${0.36 * (a.x + b.x)} ${0.36 * (a.y + b.y)} ${b.x} ${b.y}`;
  return svg("path", { class: "tie", d, "stroke-width": 0.5 + 4 * strength });
}

function label({ word, x, y, angle, radius }, isTurned) {
  const [across, down] = [Math.cos(angle), Math.sin(angle)];
  const isCentred = !isTurned && Math.abs(across) < 0.15;
  const gap = radius + (isCentred ? 12 : 6);
  const turn = isTurned ? (angle * 180) / Math.PI + (across < 0 ? 180 : 0) : 0;
  return svg("text", {
    transform: `translate(${x + gap * across} ${y + gap * down}) rotate(${turn})`,
    "text-anchor": isCentred ? "middle" : across < 0 ? "end" : "start",
  }, shortened(word));
}

function shortened(word) {
  const characters = [...word];
  return characters.length > LONGEST_LABEL ? `${characters.slice(0, LONGEST_LABEL - 1).join("")}…` : word;
}
