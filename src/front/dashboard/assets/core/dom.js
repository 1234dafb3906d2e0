// Describing elements, and making the document match. What stays the same is not touched, and so keeps its focus,
// selection and scrolling. Text only ever becomes text nodes here.

/**
 * Attributes by name and `on…` listeners, and besides:
 * @typedef {object} Special
 * @property {string | number} [key] what it is among the others of its list
 * @property {string} [value] of a field, which is set only when this changes
 * @property {Record<string, string | number>} [style]
 * @property {(element: any) => void} [draw] fills it in place of children, again whenever `version` changes
 * @property {unknown} [version]
 * @property {(element: any) => void} [mount] runs once it is in the document
 * @property {(element: any) => void} [before] runs before each later render
 * @property {(element: any) => void} [after] runs after each render
 *
 * @typedef {Special & {[name: `on${string}`]: (event: any) => unknown} & Record<string, unknown>} Props
 * @typedef {{tag: string, props: Props, children: Child[]}} Description
 * @typedef {Description | string | false | null | undefined | Children} Child
 * @typedef {{[index: number]: Child, length: number, flatMap: Function}} Children
 */

const SPECIAL = new Set(["key", "value", "style", "draw", "version", "mount", "before", "after"]);
const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, {key: string, props: Props}>} */
const drawn = new WeakMap();
/** @type {Record<"before" | "after", (() => void)[]>} */
let hooks = { before: [], after: [] };

/** @param {string} tag @param {Props} props @param {Child[]} children @returns {Description} */
export function h(tag, props, ...children) {
  return { tag, props, children };
}

/** @param {Element} root @param {Child} content */
export function render(root, content) {
  const focused = document.activeElement;
  hooks.before.forEach((hook) => hook());
  hooks = { before: [], after: [] };
  patchChildren(root, [content]);
  // An element that is moved loses the focus.
  if (focused instanceof HTMLElement && focused.isConnected) focused.focus({ preventScroll: true });
  hooks.after.forEach((hook) => hook());
}

/**
 * A child with no key is known by its place, which one that is left out keeps for it.
 * @param {Child[]} children
 * @returns {[key: string, child: Description | string][]}
 */
function keyed(children, list = "") {
  return children.flatMap((child, index) => {
    if (Array.isArray(child)) return keyed(child, `${list}${index}.`);
    if (!child) return [];
    const one = /** @type {Description | string} */ (child);
    return [[typeof one === "string" ? `${list}${index}` : `${list}${one.tag} ${one.props.key ?? index}`, one]];
  });
}

/** @param {Element} parent @param {Child[]} children */
function patchChildren(parent, children) {
  const wanted = new Map(keyed(children));
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (key !== undefined && wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(parent, child);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child === "string") patchText(/** @type {Text} */ (node), child);
    else patchElement(/** @type {HTMLInputElement} */ (node), child, drawn.get(node)?.props);
    drawn.set(node, { key, props: typeof child === "string" ? {} : child.props });
  }
}

/** @param {Element} parent @param {Description | string} child */
function create(parent, child) {
  if (typeof child === "string") return new Text();
  return /** @type {Element} */ (document.createElementNS(child.tag === "svg" ? SVG : parent.namespaceURI, child.tag));
}

/** Adding to a text leaves a selection in it as it is. @param {Text} node @param {string} text */
function patchText(node, text) {
  if (!text.startsWith(node.data)) node.data = text;
  else if (text !== node.data) node.appendData(text.slice(node.length));
}

/** @param {HTMLInputElement} element @param {Description} description @param {Props | undefined} old */
function patchElement(element, { props, children }, old) {
  for (const name of Object.keys({ ...old, ...props })) {
    const value = props[name];
    if (SPECIAL.has(name) || value === old?.[name]) continue;
    if (name.startsWith("on")) Object.assign(element, { [name]: value ?? null });
    else if (value === false || value === null || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const [name, value] of Object.entries(props.style ?? {})) element.style.setProperty(name, String(value));
  const { value, draw, mount, before, after } = props;
  if (!draw) patchChildren(element, children);
  else if (!old || props.version !== old.version) draw(element);
  // A list's options may come later than its value.
  const isDue = value !== old?.value || element.tagName === "SELECT";
  if (value !== undefined && isDue && (!old || element.value !== value)) element.value = value;
  if (mount && !old) hooks.after.push(() => mount(element));
  if (before) hooks.before.push(() => before(element));
  if (after) hooks.after.push(() => after(element));
}
