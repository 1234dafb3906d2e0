// A session's tree as a graph: a row for each node, oldest first, and a lane for each open branch.

import { age, api, button, count, fill, h, navigate, toast, withQuery } from "./page.js";
import { heading } from "./session.js";

/** @typedef {{id: string, parent: string | null, kind: string, preview: string, active: boolean, created_at: string}} TreeNode */

const [ROW, LANE, MAX_LANES, PAGE] = [40, 18, 12, 400];

/**
 * The active path keeps lane 0. Any other node takes its parent's lane, or else the first that is free.
 * @param {TreeNode[]} nodes
 */
function places(nodes) {
  /** @type {Map<string | null, {row: number, lane: number}>} */
  const placed = new Map();
  /** The last row that each lane is used in. @type {number[]} */
  const usedTo = [Infinity];
  for (const [row, node] of nodes.entries()) {
    const parent = placed.get(node.parent);
    const free = usedTo.findIndex((last) => last < (parent?.row ?? row));
    const continues = parent && usedTo[parent.lane] === parent.row;
    const lane = node.active ? 0 : continues ? parent.lane : free < 0 ? Math.min(usedTo.length, MAX_LANES) : free;
    if (lane) usedTo[lane] = row;
    placed.set(node.id, { row, lane });
  }
  return placed;
}

/** @param {string} tag @param {Record<string, string | number>} attributes */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** @param {TreeNode[]} nodes */
function graph(nodes) {
  const placed = places(nodes);
  /** @param {{row: number, lane: number}} place */
  const centre = ({ row, lane }) => [(lane + 0.5) * LANE, (row + 0.5) * ROW];
  const [edges, dots] = [shape("g", {}), shape("g", {})];
  for (const node of nodes) {
    const [own, parent, style] = [placed.get(node.id), placed.get(node.parent), node.active ? "active" : ""];
    if (!own) continue;
    const [x, y] = centre(own);
    const [fromX, fromY] = parent ? centre(parent) : [x, y];
    const bend = Math.min(y, fromY + ROW * 0.8);
    edges.append(shape("path", { class: style, d: `M${fromX} ${fromY}Q${x} ${fromY} ${x} ${bend}V${y}` }));
    const isCompaction = node.kind === "compaction";
    dots.append(isCompaction ? shape("rect", { class: style, x: x - 5, y: y - 5, width: 10, height: 10 }) : shape("circle", { class: style, cx: x, cy: y, r: 5 }));
  }
  const lanes = [...placed.values()].reduce((most, { lane }) => Math.max(most, lane), 0) + 1;
  return fill(shape("svg", { width: lanes * LANE, height: nodes.length * ROW, "aria-hidden": "true" }), edges, dots);
}

/**
 * @param {import("./page.js").View} view
 * @param {string} id
 */
export async function tree({ root, signal }, id) {
  const path = `/sessions/${id}`;
  const [state, whole] = await Promise.all([api(path, { signal }), api(`${path}/tree`, { signal })]);
  const sheet = h("div", { className: "sheet" });

  /** @param {TreeNode} node */
  function row(node) {
    const checkout = async () => {
      await api(path, { method: "PATCH", body: { active_leaf: node.id } });
      navigate(path);
      toast("The next turn follows this one. Only the conversation went back: what tools did to files and the world remains.");
    };
    return h(
      "li",
      { className: node.active ? "active" : "" },
      h("a", { href: withQuery(path, { node: node.id }) }, node.kind === "compaction" && h("b", {}, "Compaction: "), node.preview || node.id),
      h("small", { className: "faint" }, age(node.created_at)),
      node.id === whole.active_leaf ? h("span", { className: "badge" }, "active") : button("Check out", checkout),
    );
  }

  /** @param {number} shown */
  function draw(shown) {
    const nodes = whole.nodes.slice(-shown);
    const counts = `${count(whole.nodes.length, "node")}, ${count(whole.branch_count, "branch", "branches")}. Check one out to continue after it.`;
    const earlier = whole.nodes.length > shown && button("Show earlier", () => draw(shown * 3));
    fill(sheet, h("p", { className: "faint" }, counts), earlier, h("div", { className: "graph" }, graph(nodes), h("ol", {}, ...nodes.map(row))));
  }
  draw(PAGE);
  fill(root, heading(state, () => navigate(location.href, true)), h("div", { className: "scroller" }, sheet));
  root.querySelector(".badge")?.scrollIntoView({ block: "center" });
}
