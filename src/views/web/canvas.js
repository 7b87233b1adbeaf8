// SPDX-License-Identifier: GPL-3.0-or-later
// What the graph and the time strip need of a canvas.

/**
 * Clears the canvas, and gives it one pixel for each of the screen's.
 * @param {HTMLCanvasElement} canvas
 */
export function startDrawing(canvas) {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    context.font = `${style.fontSize} ${style.fontFamily}`;
    context.fillStyle = context.strokeStyle = style.color;
    return context;
}
