// SPDX-License-Identifier: GPL-3.0-or-later
// Hover, zoom and search in the SVG flame graph.
import { MATCH_COLOUR, addBox, byId, fitName, formatColour, formatShare, layOut, matchedWeight, matcher } from "./boxes.js";

/** @import { Box, Placed } from "./boxes.js" */

/**
 * @type {Record<"width" | "margin" | "header" | "footer" | "row" | "rows" | "narrowest" |
 *               "characterWidth", number> & {
 *     names: string[],
 *     nodes: [parent: number, label: number, total: number, colour: number, note: string][],
 * }}
 */
const data = JSON.parse(byId("data").textContent ?? "");

/** @type {Box[]} */
const boxes = [];
/** @type {Map<Box, {colour: number, note: string}>} */
const looks = new Map();
for (const [parent, label, total, colour, note] of data.nodes) {
    const box = addBox(boxes[parent] ?? null, label, total);
    boxes.push(box);
    looks.set(box, { colour, note });
}

const [root] = boxes;
let zoomed = root;
/** @type {boolean[]} */
let matches = [];

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} text
 */
function add(parent, tag, attributes, text = "") {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes))
        element.setAttribute(name, String(value));
    element.textContent = text;
    return parent.appendChild(element);
}

/**
 * @param {Placed} placed
 * @param {number} rows
 */
function drawBox({ box, x, width }, rows) {
    const name = data.names[box.label];
    const { colour, note } = looks.get(box) ?? { colour: 0, note: "" };
    const y = data.header + (rows - 1 - box.depth) * data.row;
    const group = add(byId("boxes"), "g", { class: box.depth < zoomed.depth ? "above" : "" });
    add(group, "title", {}, `${name} (${note})`);
    add(group, "rect", {
        x: data.margin + x, y, rx: 2,
        width: Math.max(width - 0.6, data.narrowest), height: data.row - 1,
        fill: matches[box.label] ? MATCH_COLOUR : formatColour(colour),
    });
    const text = fitName(name, Math.floor((width - 6) / data.characterWidth));
    if (text)
        add(group, "text", { x: data.margin + x + 3, y: y + data.row - 5 }, text);
    group.addEventListener("click", () => zoom(box));
    group.addEventListener("pointerenter", () => {
        const room = Math.floor(0.6 * data.width / data.characterWidth) - note.length;
        byId("status").textContent = `${fitName(name, room)} (${note})`;
    });
}

const svg = document.documentElement;

function draw() {
    const placed = layOut(zoomed, data.width - 2 * data.margin, data.narrowest, (box) => box.children);
    const rows = placed.reduce((most, { box }) => Math.max(most, box.depth + 1), data.rows);
    const bottom = data.header + rows * data.row;
    const growth = bottom + data.footer - Number(svg.getAttribute("height"));
    svg.setAttribute("height", `${bottom + data.footer}`);
    // The rows count from the bottom, and should stay under the pointer.
    scrollBy(0, Math.max(growth, 0));
    svg.setAttribute("viewBox", `0 0 ${data.width} ${bottom + data.footer}`);
    byId("footer").setAttribute("transform", `translate(0 ${bottom})`);
    byId("boxes").replaceChildren();
    placed.forEach((box) => drawBox(box, rows));
}

/** @param {Box} box */
function zoom(box) {
    zoomed = box;
    reset.setAttribute("visibility", box === root ? "hidden" : "visible");
    draw();
}

const right = data.width - data.margin;
const reset = add(svg, "text", { id: "reset", x: right - 440, y: 26 }, "Reset zoom");
const matched = add(svg, "text", { id: "matched", x: right - 230, y: 26, "text-anchor": "end" });
const search = /** @type {HTMLInputElement} */ (
    document.createElementNS("http://www.w3.org/1999/xhtml", "input"));
Object.assign(search, { id: "search", placeholder: "Search (regular expression)", ariaLabel: "Search" });
add(svg, "foreignObject", { x: right - 220, y: 8, width: 220, height: 28 }).append(search);

function find() {
    matches = search.value ? data.names.map(matcher(search.value)) : [];
    matched.textContent =
        search.value && `${formatShare(matchedWeight(root, matches), root.total)} matched`;
    draw();
}

search.addEventListener("input", find);
reset.addEventListener("click", () => zoom(root));
document.addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== search) {
        event.preventDefault();
        search.focus();
    } else if (event.key === "Escape") {
        search.value = "";
        find();
        zoom(root);
    }
});
zoom(root);
