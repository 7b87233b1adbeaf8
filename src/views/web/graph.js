// SPDX-License-Identifier: GPL-3.0-or-later
// The flame graph of the page: drawing, pointing, and moving about by keyboard.
import { MATCH_COLOUR, addBox, byId, fitName, formatColour, layOut } from "./boxes.js";
import { startDrawing } from "./canvas.js";

/** @import { Box, Placed } from "./boxes.js" */
/** @import { Model } from "./model.js" */

const ROW = 19;
const NARROWEST = 0.5;
const INK = "#26231f";

export class Graph {
    /**
     * @param {Model} model
     * @param {{point: (box: Box | null, pointer?: MouseEvent) => void, pick: (box: Box) => void}} listener
     */
    constructor(model, listener) {
        this.model = model;
        this.listener = listener;
        this.scroller = byId("scroller");
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("graph"));
        this.colours = model.profile.labels.map(({ colour }) => formatColour(colour));
        this.root = addBox(null, 0, 0);
        this.zoomed = this.root;
        /** @type {(box: Box) => Box[]} */
        this.childrenOf = () => [];
        /** @type {Box | null} */
        this.cursor = null;
        /** @type {Placed[][]} by depth, from left to right */
        this.rows = [];
        /** @type {boolean[] | null} */
        this.matches = null;
        this.selected = -1;
        this.isIcicle = false;

        new ResizeObserver(() => this.arrange()).observe(this.scroller);
        this.scroller.addEventListener("scroll", () => this.draw());
        this.canvas.addEventListener("pointermove", (event) => this.point(this.boxAt(event), event));
        this.canvas.addEventListener("pointerleave", () => this.point(null));
        this.canvas.addEventListener("click", (event) => this.pick(this.boxAt(event)));
        this.canvas.addEventListener("keydown", (event) => this.press(event));
    }

    /**
     * Shows another tree, zoomed to the same path as far as the tree has it.
     * @param {{root: Box, childrenOf: (box: Box) => Box[]}} tree
     */
    show({ root, childrenOf }) {
        const path = [];
        for (let box = this.zoomed; box.parent; box = box.parent)
            path.push(box.label);
        let zoomed = root;
        for (const label of path.reverse()) {
            const child = childrenOf(zoomed).find((box) => box.label === label);
            if (!child)
                break;
            zoomed = child;
        }
        Object.assign(this, { root, childrenOf, cursor: null });
        this.zoom(zoomed);
    }

    /** @param {Box} box */
    zoom(box) {
        this.zoomed = box;
        byId("unzoom").hidden = box === this.root;
        this.arrange();
    }

    arrange() {
        const height = this.scroller.clientHeight;
        this.rows = [];
        for (const placed of layOut(this.zoomed, this.canvas.clientWidth, NARROWEST, this.childrenOf))
            (this.rows[placed.box.depth] ??= []).push(placed);
        this.canvas.style.height = `${height}px`;
        byId("extent").style.height = `${Math.max(height, this.rows.length * ROW)}px`;
        // A little of the path to the zoomed box stays in view, and the rest is for its callees.
        const top = this.topOf(Math.max(this.zoomed.depth - 3, 0));
        this.scroller.scrollTop = this.isIcicle ? top : top + ROW - height;
        this.draw();
    }

    /** @param {number} depth */
    topOf(depth) {
        return this.isIcicle ? depth * ROW : byId("extent").clientHeight - (depth + 1) * ROW;
    }

    /** @param {number} y on the canvas */
    depthAt(y) {
        const top = y + this.scroller.scrollTop;
        return Math.floor((this.isIcicle ? top : byId("extent").clientHeight - 1 - top) / ROW);
    }

    /** @param {MouseEvent} event */
    boxAt({ offsetX, offsetY }) {
        const row = this.rows[this.depthAt(offsetY)];
        return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.box ?? null;
    }

    draw() {
        const context = startDrawing(this.canvas);
        const characterWidth = context.measureText("m").width;
        const ends = [this.depthAt(0), this.depthAt(this.canvas.clientHeight)];
        for (let depth = Math.min(...ends); depth <= Math.max(...ends); depth++) {
            const y = this.topOf(depth) - this.scroller.scrollTop;
            this.rows[depth]?.forEach((placed) => this.drawBox(context, placed, y, characterWidth));
        }
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Placed} placed
     * @param {number} y
     * @param {number} characterWidth
     */
    drawBox(context, { box, x, width }, y, characterWidth) {
        const isSelected = this.selected >= 0 && this.model.functionOf[box.label] === this.selected;
        const drawn = width > 3 ? width - 1 : width;
        context.globalAlpha = box.depth < this.zoomed.depth ? 0.6 : 1;
        context.fillStyle = this.matches?.[box.label] ? MATCH_COLOUR : this.colours[box.label];
        context.fillRect(x, y, drawn, ROW - 1);
        context.globalAlpha = 1;
        if (box === this.cursor || isSelected) {
            context.lineWidth = box === this.cursor ? 2 : 1;
            context.strokeRect(x + 0.5, y + 0.5, drawn - 1, ROW - 2);
        }
        const { name } = this.model.profile.labels[box.label];
        const text = fitName(name, Math.floor((width - 7) / characterWidth));
        if (text) {
            context.fillStyle = INK;
            context.fillText(text, x + 4, y + ROW - 6);
        }
    }

    /**
     * @param {Box | null} box
     * @param {MouseEvent} [pointer]
     */
    point(box, pointer) {
        this.listener.point(box, pointer);
        if (box !== this.cursor) {
            this.cursor = box;
            this.draw();
        }
    }

    /** @param {Box | null} box */
    pick(box) {
        if (box) {
            this.listener.pick(box);
            this.zoom(box);
        }
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const box = this.cursor ?? this.zoomed;
        const row = this.rows[box.depth].map((placed) => placed.box);
        const [widest] = (this.rows[box.depth + 1] ?? [])
            .filter((placed) => placed.box.parent === box)
            .sort((left, right) => right.width - left.width);
        /** @type {Record<string, Box | null | undefined>} */
        const targets = {
            ArrowLeft: row[row.indexOf(box) - 1],
            ArrowRight: row[row.indexOf(box) + 1],
            ArrowUp: this.isIcicle ? box.parent : widest?.box,
            ArrowDown: this.isIcicle ? widest?.box : box.parent,
        };
        if (event.key === "Enter") {
            this.pick(box);
        } else if (event.key in targets && !event.altKey) {
            event.preventDefault();
            const target = targets[event.key] ?? box;
            const top = this.topOf(target.depth);
            const { scrollTop, clientHeight } = this.scroller;
            this.scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW - clientHeight));
            this.point(target);
        }
    }
}
