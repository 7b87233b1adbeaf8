// SPDX-License-Identifier: GPL-3.0-or-later
// Weight over time, on which a range can be picked by dragging or by keyboard.
import { byId } from "./boxes.js";
import { startDrawing } from "./canvas.js";

/** @import { Choice, Model } from "./model.js" */

const BAR = 4;
const KEY_STEP = 0.05;

export class Strip {
    /**
     * @param {Model} model
     * @param {Choice} choice whose range this sets
     * @param {() => void} onChange
     */
    constructor(model, choice, onChange) {
        this.model = model;
        this.choice = choice;
        this.onChange = onChange;
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("strip"));
        this.duration = model.profile.timeline.at(-3) ?? 0;
        /** @type {number[]} */
        this.bars = [];
        /** @type {number | null} */
        this.dragStart = null;
        this.canvas.hidden = byId("range").hidden = !this.duration;

        new ResizeObserver(() => this.refresh()).observe(this.canvas);
        this.canvas.addEventListener("pointerdown", (event) => {
            this.canvas.setPointerCapture(event.pointerId);
            this.dragStart = event.offsetX;
        });
        this.canvas.addEventListener("pointermove", (event) => this.drag(event));
        this.canvas.addEventListener("pointerup", (event) => {
            this.drag(event);
            this.dragStart = null;
            onChange();
        });
        this.canvas.addEventListener("keydown", (event) => this.press(event));
    }

    /**
     * @param {number} from a fraction of the whole time
     * @param {number} to
     */
    setRange(from, to) {
        const start = Math.max(Math.min(from, to), 0), end = Math.min(Math.max(from, to), 1);
        this.choice.range = start > 0 || end < 1 ? [start * this.duration, end * this.duration] : null;
    }

    /** @param {PointerEvent} event */
    drag({ offsetX }) {
        if (this.dragStart === null)
            return;
        if (Math.abs(offsetX - this.dragStart) < BAR)
            this.choice.range = null;
        else
            this.setRange(this.dragStart / this.canvas.clientWidth, offsetX / this.canvas.clientWidth);
        this.draw();
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const [start, end] = this.choice.range?.map((time) => time / this.duration) ?? [0, 1];
        const step = { ArrowLeft: -KEY_STEP, ArrowRight: KEY_STEP }[event.key];
        if (!step || event.altKey)
            return;
        event.preventDefault();
        const shift = Math.min(Math.max(step, -start), 1 - end);
        if (event.shiftKey)
            this.setRange(start, Math.max(end + step, start + KEY_STEP));
        else
            this.setRange(start + shift, end + shift);
        this.onChange();
    }

    refresh() {
        const { timeline } = this.model.profile;
        const count = Math.floor(this.canvas.clientWidth / BAR);
        // With bars narrower than the gaps between samples, a steady load would look like a comb.
        this.bars = new Array(Math.min(count, Math.ceil(timeline.length / 3 / 8))).fill(0);
        for (let i = 0; i < timeline.length && count; i += 3) {
            if (this.model.isChosen(timeline[i + 1], this.choice))
                this.bars[Math.floor(timeline[i] / (this.duration + 1) * this.bars.length)] += timeline[i + 2];
        }
        this.draw();
    }

    draw() {
        const context = startDrawing(this.canvas);
        const { clientWidth: width, clientHeight: height } = this.canvas;
        const peak = Math.max(...this.bars);
        const pitch = width / this.bars.length;
        this.bars.forEach((weight, i) => {
            const bar = weight && Math.max(weight / peak * (height - 4), 1);
            context.fillRect(i * pitch, height - bar, pitch - 1, bar);
        });
        const [start, end] = this.choice.range ?? [0, this.duration];
        const [left, right] = [start, end].map((time) => time / this.duration * width);
        context.globalCompositeOperation = "destination-out";
        context.globalAlpha = 0.75;
        context.fillRect(0, 0, left, height);
        context.fillRect(right, 0, width - right, height);
        const option = [Math.ceil(start), Math.floor(end) + 1].map(
            (time) => ((this.model.profile.start + time) / 1e6).toFixed(6));
        byId("range").textContent =
            `${(start / 1e6).toFixed(3)} s – ${(end / 1e6).toFixed(3)} s (--time ${option.join(",")})`;
    }
}
