// A session's tree as a graph: a row for each node, oldest first, and a lane for each open branch.

/** @import { Tree, TreeNode } from "../types.js" */
import { api, withQuery } from "../core/api.js";
import { h } from "../core/dom.js";
import { age, count } from "../core/format.js";
import { remote } from "../core/remote.js";
import { navigate } from "../core/routes.js";
import { state, toast } from "../core/state.js";
import { button, faint, fault, link, pages, sheet, showMore } from "../parts/common.js";

const ROW = 40;
const LANE = 18;
const MAX_LANES = 12;
const PAGE = 400;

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

/** @param {TreeNode[]} nodes */
function graph(nodes) {
  const placed = places(nodes);
  /** @param {{row: number, lane: number}} place */
  const centre = ({ row, lane }) => [(lane + 0.5) * LANE, (row + 0.5) * ROW];
  const shapes = nodes.map((node) => {
    const own = placed.get(node.id) ?? { row: 0, lane: 0 };
    const parent = placed.get(node.parent);
    const [x, y] = centre(own);
    const [fromX, fromY] = centre(parent ?? own);
    const props = { key: node.id, class: node.active && "active" };
    const edge = h("path", {
      ...props,
      d: `M${fromX} ${fromY}Q${x} ${fromY} ${x} ${Math.min(y, fromY + ROW * 0.8)}V${y}`,
    });
    const dot =
      node.kind === "compaction"
        ? h("rect", { ...props, x: x - 5, y: y - 5, width: 10, height: 10 })
        : h("circle", { ...props, cx: x, cy: y, r: 5 });
    return { edge, dot };
  });
  const lanes = [...placed.values()].reduce((most, { lane }) => Math.max(most, lane), 0) + 1;
  const size = { width: lanes * LANE, height: nodes.length * ROW, "aria-hidden": "true" };
  return h(
    "svg",
    size,
    shapes.map(({ edge }) => edge),
    shapes.map(({ dot }) => dot),
  );
}

/** @param {string} id */
export function tree(id) {
  const path = `/sessions/${id}`;
  /** @type {{data?: Tree, error?: Error}} */
  const { data, error } = remote(`${path}/tree`);
  if (!data) return sheet("Tree", fault(error?.message));

  /** @param {TreeNode} node */
  const row = (node) => {
    const checkOut = async () => {
      await api(path, "PATCH", { active_leaf: node.id });
      navigate(path);
      toast(
        "The next turn follows this one. Only the conversation went back: what tools did to files and the world remains.",
      );
    };
    return h(
      "li",
      { key: node.id, class: node.active && "active" },
      link(
        withQuery(path, { node: node.id }),
        node.kind === "compaction" && h("b", {}, "Compaction: "),
        node.preview || node.id,
      ),
      h("small", { class: "faint" }, age(node.created_at)),
      node.id === data.active_leaf ? h("span", { class: "badge" }, "active") : button("Check out", checkOut),
    );
  };
  /** @param {HTMLElement} element */
  const mount = (element) =>
    state.visit.scrollTop || element.querySelector(".badge")?.scrollIntoView({ block: "center" });
  const nodes = data.nodes.slice(-pages() * PAGE);
  return sheet(
    "Tree",
    faint(
      `${count(data.nodes.length, "node")}, ${count(data.branch_count, "branch", "branches")}. Check one out to continue after it.`,
    ),
    nodes.length < data.nodes.length && showMore("Show earlier"),
    h("div", { class: "graph", mount }, graph(nodes), h("ol", {}, nodes.map(row))),
  );
}
