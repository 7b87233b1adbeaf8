// SPDX-License-Identifier: GPL-3.0-or-later
// The function table, and the callers, callees and source lines of the selected function.
import { byId, formatColour, formatShare } from "./boxes.js";

/** @import { FunctionRow, Model, Profile } from "./model.js" */

const MOST_ROWS = 200;

export class Tables {
    /**
     * @param {Model} model
     * @param {(weight: number) => string} formatWeight
     * @param {(label: number) => void} onSelect
     */
    constructor(model, formatWeight, onSelect) {
        this.model = model;
        this.formatWeight = formatWeight;
        this.onSelect = onSelect;
        /** @type {FunctionRow[]} */
        this.rows = [];
        /** @type {boolean[] | null} */
        this.matches = null;
        this.selected = -1;
        this.order = "self";
        this.isReversed = false;
        for (const order of ["self", "total", "name", "file"]) {
            byId(`by-${order}`).addEventListener("click", () => {
                this.isReversed = order === this.order && !this.isReversed;
                this.order = order;
                this.drawFunctions();
            });
        }
    }

    refresh() {
        this.rows = this.model.functions();
        this.drawFunctions();
        this.select(this.selected);
    }

    /**
     * @param {HTMLTableRowElement} row
     * @param {number} weight
     * @param {number} whole
     */
    addShare(row, weight, whole) {
        const share = row.insertCell();
        Object.assign(share, { className: "share", textContent: formatShare(weight, whole) });
        share.style.setProperty("--share", share.textContent);
    }

    /**
     * @param {HTMLTableRowElement} row
     * @param {number} weight
     * @param {number} whole
     */
    addWeight(row, weight, whole) {
        this.addShare(row, weight, whole);
        Object.assign(row.insertCell(), { className: "number soft", textContent: this.formatWeight(weight) });
    }

    /**
     * @param {HTMLTableRowElement} row
     * @param {number} label
     * @param {string} remark
     */
    addName(row, label, remark) {
        const { name, fullName, colour } = this.model.profile.labels[label];
        const button = Object.assign(document.createElement("button"), { textContent: name, title: fullName });
        button.style.setProperty("--swatch", formatColour(colour));
        row.insertCell().append(button);
        Object.assign(row.insertCell(), { className: "soft", textContent: remark });
        row.dataset.label = `${label}`;
        row.addEventListener("click", () => this.onSelect(label));
    }

    /**
     * @template Item
     * @param {string} id
     * @param {Item[]} items
     * @param {(row: HTMLTableRowElement, item: Item) => void} fill
     */
    fillTable(id, items, fill) {
        const body = /** @type {HTMLTableSectionElement} */ (byId(id));
        body.replaceChildren();
        items.slice(0, MOST_ROWS).forEach((item) => fill(body.insertRow(), item));
        const hidden = items.length - MOST_ROWS;
        if (hidden > 0 || !items.length) {
            const textContent = items.length ? `${hidden.toLocaleString("en")} more` : "None";
            Object.assign(body.insertRow().insertCell(), { colSpan: 4, className: "soft", textContent });
        }
    }

    drawFunctions() {
        const { labels } = this.model.profile;
        /** @type {Record<string, (left: FunctionRow, right: FunctionRow) => number>} */
        const orders = {
            self: (left, right) => right.self - left.self || right.total - left.total,
            total: (left, right) => right.total - left.total || right.self - left.self,
            name: (left, right) => this.model.ranks[left.label] - this.model.ranks[right.label],
            file: (left, right) => labels[left.label].file.localeCompare(labels[right.label].file) ||
                right.self - left.self,
        };
        const rows = this.rows.filter(({ label }) => this.matches?.[label] ?? true).sort(orders[this.order]);
        this.fillTable("functions", this.isReversed ? rows.reverse() : rows, (row, { label, self, total }) => {
            this.addWeight(row, self, this.model.root.total);
            this.addWeight(row, total, this.model.root.total);
            this.addName(row, label, labels[label].file);
        });
        for (const order of Object.keys(orders)) {
            const descends = ["self", "total"].includes(order) !== this.isReversed;
            byId(`by-${order}`).ariaSort = order === this.order ? descends ? "descending" : "ascending" : null;
        }
        this.markSelection();
    }

    markSelection() {
        for (const row of byId("functions").querySelectorAll("tr"))
            row.classList.toggle("selected", row.dataset.label === `${this.selected}`);
    }

    /** @param {FunctionRow} chosen */
    drawLines(chosen) {
        const { lines } = this.model.profile;
        const rows = this.model.lines(chosen.label);
        byId("source").hidden = !rows.some(({ line }) => line >= 0);
        /** @type {(line: number) => Profile["lines"][number]} */
        const describe = (line) => lines[line] ?? [lines.length, "", 0, "", ""];
        // The lightest are the ones that get no row.
        rows.sort((left, right) => right.total - left.total);
        const [hottest] = rows;
        const shown = rows.splice(0, MOST_ROWS).sort((left, right) =>
            describe(left.line)[0] - describe(right.line)[0] || describe(left.line)[2] - describe(right.line)[2]);
        const indent = Math.min(...shown.map(({ line }) => describe(line)[3].search(/\S/)).filter((at) => at >= 0));
        this.fillTable("lines", [...shown, ...rows], (row, item) => {
            const [, name, number, text] = describe(item.line);
            this.addShare(row, item.self, chosen.total);
            this.addWeight(row, item.total, chosen.total);
            const place = number ? `${name}:${number}` : "no line";
            Object.assign(row.insertCell(), { className: "soft place", textContent: place, title: place });
            Object.assign(row.insertCell(), { className: "code", textContent: text.slice(indent), title: text.trim() });
            row.classList.toggle("hottest", item === hottest);
        });
        const doubts = new Set(shown.map(({ line }) => describe(line)).filter((line) => line[4])
            .map(([, name, , , doubt]) => `${name}: ${doubt}`));
        byId("doubts").textContent = [...doubts].join("; ");
        byId("source").classList.toggle("bare", !shown.some(({ line }) => describe(line)[3]));
        byId("source").scrollTop = shown.indexOf(hottest) / shown.length * byId("lines").offsetHeight -
            byId("source").clientHeight / 3;
    }

    /** @param {number} target a function's label, or -1 */
    select(target) {
        const hadFocus = byId("relatives").contains(document.activeElement);
        this.selected = target;
        this.markSelection();
        const chosen = this.rows.find(({ label }) => label === target);
        byId("hint").hidden = Boolean(chosen);
        byId("relatives").hidden = !chosen;
        if (!chosen)
            return;
        this.drawLines(chosen);
        const whole = this.model.root.total;
        byId("selection").textContent = this.model.profile.labels[target].fullName;
        byId("selection-weight").textContent =
            `${formatShare(chosen.total, whole)} in total, ${formatShare(chosen.self, whole)} in itself`;
        for (const [id, relatives] of Object.entries(this.model.relatives(target))) {
            this.fillTable(id, relatives, (row, { label, site, total }) => {
                this.addWeight(row, total, chosen.total);
                this.addName(row, label, site);
            });
        }
        if (hadFocus)
            byId("relatives").focus();
    }
}
