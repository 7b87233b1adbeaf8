// SPDX-License-Identifier: GPL-3.0-or-later
// What the SVG and the page share: a tree of boxes, its layout, and searching it.

/**
 * @typedef {object} Box
 * @property {number} label
 * @property {number} total
 * @property {number} depth
 * @property {Box | null} parent
 * @property {Box[]} children
 */

/**
 * @typedef {object} Placed
 * @property {Box} box
 * @property {number} x
 * @property {number} width
 */

/**
 * @param {Box | null} parent
 * @param {number} label
 * @param {number} total
 * @returns {Box}
 */
export function addBox(parent, label, total) {
    const box = { label, total, depth: parent ? parent.depth + 1 : 0, parent, children: [] };
    parent?.children.push(box);
    return box;
}

/**
 * Places the boxes that can be seen when `zoomed` fills the width. The work follows the width,
 * and not the size of the tree.
 * @param {Box} zoomed
 * @param {number} width
 * @param {number} narrowest
 * @param {(box: Box) => Box[]} childrenOf
 * @returns {Placed[]}
 */
export function layOut(zoomed, width, narrowest, childrenOf) {
    const placed = [{ box: zoomed, x: 0, width }];
    const scale = width / zoomed.total;
    for (const { box, x } of placed) {
        let left = x;
        for (const child of childrenOf(box)) {
            if (child.total * scale >= narrowest)
                placed.push({ box: child, x: left, width: child.total * scale });
            left += child.total * scale;
        }
    }
    for (let box = zoomed.parent; box; box = box.parent)
        placed.push({ box, x: 0, width });
    return placed;
}

/**
 * The weight of the stacks that hold a match, each counted once.
 * @param {Box} root
 * @param {boolean[]} matches by label
 */
export function matchedWeight(root, matches) {
    let weight = 0;
    const pending = [...root.children];
    for (const box of pending) {
        if (matches[box.label])
            weight += box.total;
        else
            box.children.forEach((child) => pending.push(child));
    }
    return weight;
}

/**
 * Text that is no regular expression, such as "operator[", is searched for as it is. Case counts
 * only if there is a capital.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
export function matcher(text) {
    try {
        const pattern = new RegExp(text, /[A-Z]/.test(text) ? "" : "i");
        return (name) => pattern.test(name);
    } catch {
        return (name) => name.includes(text);
    }
}

/**
 * A name that is too long loses its namespaces first, and then its end.
 * @param {string} name
 * @param {number} room in characters
 */
export function fitName(name, room) {
    if (room < 3)
        return "";
    const text = name.length <= room ? name : name.replace(/^.*::/, "");
    return text.length <= room ? text : `${[...text].slice(0, room - 1).join("")}…`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    return `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
}

/** @param {number} colour */
export function formatColour(colour) {
    return `#${colour.toString(16).padStart(6, "0")}`;
}

/** @param {string} id */
export function byId(id) {
    const element = document.getElementById(id);
    if (!element)
        throw new Error(`no element #${id}`);
    return element;
}

export const MATCH_COLOUR = "#e879f9";
