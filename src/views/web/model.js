// SPDX-License-Identifier: GPL-3.0-or-later
// The profile behind the page, and the trees and sums that a choice of samples gives.
import { addBox } from "./boxes.js";

/** @import { Box } from "./boxes.js" */

/**
 * @typedef {object} Profile
 * @property {number} event the one to show first
 * @property {number} start the recording's clock at the first sample, in microseconds
 * @property {{name: string, unit: string, weight: number, summary: string}[]} events
 * @property {{tid: number, label: number}[]} threads label 0 if the input has no threads
 * @property {{name: string, fullName: string, file: string, kind: string, colour: number}[]} labels
 * @property {[label: number, site: string, line: number][]} frames the line is an index, or -1
 * @property {[file: number, name: string, number: number, text: string, doubt: string][]} lines
 * @property {number[]} stacks caller (or -1) and frame of each; callers come first
 * @property {number[]} buckets event, thread, stack and weight of each
 * @property {number[]} timeline microseconds, bucket and weight of each sample, in time order
 */

/**
 * @typedef {object} Choice
 * @property {number} event
 * @property {number} thread or -1 for all
 * @property {[number, number] | null} range in microseconds
 */

/** @typedef {{label: number, self: number, total: number}} FunctionRow */
/** @typedef {{label: number, site: string, total: number}} Relative */
/** @typedef {{line: number, self: number, total: number}} LineRow */

export class Model {
    /** @param {Profile} profile */
    constructor(profile) {
        this.profile = profile;
        // A function has one label where it was inlined, and another where it was not.
        /** @type {Map<string, number>} */
        const firstLabels = new Map();
        this.functionOf = profile.labels.map(({ name, file, kind }, label) => {
            if (kind === "thread")
                return -1;
            const key = `${name}\n${file}`;
            if (!firstLabels.has(key))
                firstLabels.set(key, label);
            return firstLabels.get(key) ?? label;
        });
        this.ranks = new Int32Array(profile.labels.length);
        [...profile.labels.entries()]
            .sort(([, left], [, right]) => left.name < right.name ? -1 : 1)
            .forEach(([label], rank) => { this.ranks[label] = rank; });
        this.weights = new Float64Array(profile.buckets.length / 4);
        this.root = addBox(null, 0, 0);
        /** @type {Map<Box, number>} */
        this.selves = new Map();
    }

    /** @param {number} stack */
    frameOf(stack) {
        return this.profile.frames[this.profile.stacks[2 * stack + 1]];
    }

    /**
     * @param {number} bucket
     * @param {Choice} choice
     */
    isChosen(bucket, { event, thread }) {
        const { buckets } = this.profile;
        return buckets[4 * bucket] === event && (thread < 0 || buckets[4 * bucket + 1] === thread);
    }

    /** @param {Choice} choice */
    choose(choice) {
        const { buckets, timeline } = this.profile;
        const { range } = choice;
        this.weights = this.weights.map(
            (_, bucket) => !range && this.isChosen(bucket, choice) ? buckets[4 * bucket + 3] : 0);
        for (let i = 0; range && i < timeline.length; i += 3) {
            if (timeline[i] >= range[0] && timeline[i] <= range[1] && this.isChosen(timeline[i + 1], choice))
                this.weights[timeline[i + 1]] += timeline[i + 2];
        }
        this.buildTopDown();
    }

    buildTopDown() {
        const { buckets, stacks, threads } = this.profile;
        this.root = addBox(null, 0, 0);
        this.selves = new Map();
        const boxes = [this.root];
        /** @type {Map<number, number>} */
        const ids = new Map();
        /** @type {(parent: number, label: number) => number} */
        const child = (parent, label) => {
            const key = parent * this.ranks.length + label;
            const id = ids.get(key) ?? boxes.push(addBox(boxes[parent], label, 0)) - 1;
            ids.set(key, id);
            return id;
        };
        // Where each stack went last time, and beneath which thread.
        const visits = new Int32Array(stacks.length / 2);
        const bases = new Int32Array(stacks.length / 2).fill(-1);
        this.weights.forEach((weight, bucket) => {
            if (!weight)
                return;
            const thread = threads[buckets[4 * bucket + 1]].label;
            const base = thread && child(0, thread);
            const unseen = [];
            let stack = buckets[4 * bucket + 2];
            for (; stack >= 0 && bases[stack] !== base; stack = stacks[2 * stack])
                unseen.push(stack);
            let id = stack < 0 ? base : visits[stack];
            for (const callee of unseen.reverse()) {
                visits[callee] = id = child(id, this.frameOf(callee)[0]);
                bases[callee] = base;
            }
            boxes[id].total += weight;
        });
        for (const box of boxes.filter(({ total }) => total))
            this.selves.set(box, box.total);
        for (const box of boxes.reverse()) {
            if (box.parent)
                box.parent.total += box.total;
            box.children.sort((left, right) => this.ranks[left.label] - this.ranks[right.label]);
        }
    }

    /**
     * The tree from the leaves up. It can be many times as large as the one from the roots down,
     * so a box gets its children only when it is about to be drawn.
     * @returns {{root: Box, childrenOf: (box: Box) => Box[]}}
     */
    bottomUp() {
        const root = addBox(null, 0, this.root.total);
        /** @type {Map<Box, [Box, number][]>} the top-down boxes that come next, with weights */
        const unexpanded = new Map([[root, [...this.selves]]]);
        /** @param {Box} box */
        const childrenOf = (box) => {
            /** @type {Map<number, Box>} */
            const children = new Map();
            for (const [{ label, parent }, weight] of unexpanded.get(box) ?? []) {
                if (!parent)
                    continue;
                const child = children.get(label) ?? addBox(box, label, 0);
                if (!child.total) {
                    children.set(label, child);
                    unexpanded.set(child, []);
                }
                child.total += weight;
                unexpanded.get(child)?.push([parent, weight]);
            }
            if (unexpanded.delete(box))
                box.children.sort((left, right) => right.total - left.total);
            return box.children;
        };
        return { root, childrenOf };
    }

    /**
     * Recursion counts once in a total.
     * @returns {FunctionRow[]}
     */
    functions() {
        const rows = this.functionOf.map((_, label) => ({ label, self: 0, total: 0 }));
        const active = new Int32Array(rows.length);
        /** @type {number[]} */
        const path = [];
        const pending = [this.root];
        for (let box = pending.pop(); box; box = pending.pop()) {
            for (const left of path.splice(box.depth))
                active[left]--;
            const label = Math.max(this.functionOf[box.label], 0);
            rows[label].self += this.selves.get(box) ?? 0;
            if (!active[label]++)
                rows[label].total += box.total;
            path.push(label);
            box.children.forEach((child) => pending.push(child));
        }
        return rows.filter(({ label, total }) => label && total);
    }

    /**
     * The source lines of a function. A sample counts once in each line that its stack has.
     * @param {number} target
     * @returns {LineRow[]}
     */
    lines(target) {
        const { buckets, stacks } = this.profile;
        // By stack: the innermost call of the function, or -1.
        const calls = new Int32Array(stacks.length / 2);
        for (let stack = 0; stack < calls.length; stack++)
            calls[stack] = this.functionOf[this.frameOf(stack)[0]] === target ? stack : calls[stacks[2 * stack]] ?? -1;
        /** @type {Map<number, LineRow & {bucket: number}>} */
        const rows = new Map();
        this.weights.forEach((weight, bucket) => {
            const leaf = buckets[4 * bucket + 2];
            for (let call = calls[leaf]; weight && call >= 0; call = calls[stacks[2 * call]] ?? -1) {
                const [, , line] = this.frameOf(call);
                const row = rows.get(line) ?? { line, self: 0, total: 0, bucket: -1 };
                row.self += call === leaf ? weight : 0;
                row.total += row.bucket === bucket ? 0 : weight;
                row.bucket = bucket;
                rows.set(line, row);
            }
        });
        return [...rows.values()];
    }

    /**
     * The direct callers and callees of a function. Each sample counts at its innermost call.
     * @param {number} target
     * @returns {{callers: Relative[], callees: Relative[]}}
     */
    relatives(target) {
        const { buckets, stacks } = this.profile;
        /** @type {(stack: number) => boolean} */
        const isTarget = (stack) => stack >= 0 && this.functionOf[this.frameOf(stack)[0]] === target;
        // By stack: what called the innermost call, and what that call called. -1 for nothing.
        const above = new Int32Array(stacks.length / 2);
        const below = new Int32Array(stacks.length / 2);
        for (let stack = 0; stack < above.length; stack++) {
            const caller = stacks[2 * stack];
            above[stack] = isTarget(stack) && !isTarget(caller) ? caller : above[caller] ?? -1;
            below[stack] = isTarget(stack) ? -1 : isTarget(caller) ? stack : below[caller] ?? -1;
        }
        /** @type {(ends: Int32Array, siteOf: (stack: number) => number) => Relative[]} */
        const gather = (ends, siteOf) => {
            /** @type {Map<string, Relative>} */
            const rows = new Map();
            this.weights.forEach((weight, bucket) => {
                const stack = ends[buckets[4 * bucket + 2]];
                if (!weight || stack < 0)
                    return;
                const label = this.functionOf[this.frameOf(stack)[0]];
                const [, site] = this.frameOf(siteOf(stack));
                const row = rows.get(`${label} ${site}`) ?? { label, site, total: 0 };
                row.total += weight;
                rows.set(`${label} ${site}`, row);
            });
            return [...rows.values()].sort((left, right) => right.total - left.total);
        };
        return { callers: gather(above, (stack) => stack), callees: gather(below, (stack) => stacks[2 * stack]) };
    }
}
