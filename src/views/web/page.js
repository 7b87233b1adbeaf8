// SPDX-License-Identifier: GPL-3.0-or-later
// Wires the controls of the page to its model, graph, time strip and tables.
import { byId, formatColour, formatShare, matchedWeight, matcher } from "./boxes.js";
import { Graph } from "./graph.js";
import { Model } from "./model.js";
import { Strip } from "./strip.js";
import { Tables } from "./tables.js";

/** @import { Box } from "./boxes.js" */
/** @import { Choice, Profile } from "./model.js" */

/** @type {Profile} */
const profile = JSON.parse(byId("data").textContent ?? "");
const model = new Model(profile);
/** @type {Choice} */
const choice = { event: profile.event, thread: -1, range: null };
const search = /** @type {HTMLInputElement} */ (byId("search"));
const eventMenu = /** @type {HTMLSelectElement} */ (byId("event"));
const threadMenu = /** @type {HTMLSelectElement} */ (byId("thread"));
const help = /** @type {HTMLDialogElement} */ (byId("help"));
const graph = new Graph(model, { point: describe, pick: (box) => select(model.functionOf[box.label]) });
const strip = new Strip(model, choice, refresh);
const tables = new Tables(model, formatWeight, select);

/** @param {number} weight */
function formatWeight(weight) {
    if (profile.events[choice.event].unit !== "nanoseconds")
        return weight.toLocaleString("en");
    if (weight >= 1e9)
        return `${(weight / 1e9).toFixed(2)} s`;
    return weight >= 1e6 || !weight ? `${(weight / 1e6).toFixed(1)} ms` : `${(weight / 1e3).toFixed(1)} µs`;
}

/**
 * @param {Box | null} box
 * @param {MouseEvent} [pointer]
 */
function describe(box, pointer) {
    const tip = byId("tip");
    tip.hidden = !box || !pointer;
    byId("status").textContent = "";
    if (!box)
        return;
    const { name, fullName, kind, file } = profile.labels[box.label];
    const weight = `${formatWeight(box.total)}, ${formatShare(box.total, model.root.total)}`;
    byId("status").textContent = `${name} (${weight})`;
    byId("tip-name").textContent = fullName;
    byId("tip-weight").textContent = weight;
    byId("tip-origin").textContent = box.parent ? [kind, file].filter(Boolean).join(" · ") : "";
    if (pointer) {
        tip.style.left = `${Math.max(Math.min(pointer.clientX + 14, innerWidth - tip.offsetWidth - 8), 0)}px`;
        tip.style.top = `${pointer.clientY + 18}px`;
    }
}

/** @param {number} label */
function select(label) {
    graph.selected = label;
    graph.draw();
    tables.select(label);
}

function showTree() {
    const isBottomUp = byId("bottom-up").ariaPressed === "true";
    graph.show(isBottomUp ? model.bottomUp() : { root: model.root, childrenOf: (box) => box.children });
}

function showMatchedShare() {
    byId("matched").textContent = graph.matches &&
        `${formatShare(matchedWeight(model.root, graph.matches), model.root.total)} matched`;
}

function find() {
    const isMatch = matcher(search.value);
    graph.matches = tables.matches = search.value ? profile.labels.map(({ name }) => isMatch(name)) : null;
    showMatchedShare();
    graph.draw();
    tables.drawFunctions();
}

function refresh() {
    model.choose(choice);
    const isNarrowed = choice.range || choice.thread >= 0;
    byId("summary").textContent =
        (isNarrowed ? `${formatWeight(model.root.total)} of ` : "") + profile.events[choice.event].summary;
    showTree();
    showMatchedShare();
    strip.refresh();
    tables.refresh();
}

// Lists the threads that have samples of the chosen event, heaviest first.
function fillThreadMenu() {
    const weights = profile.threads.map(() => 0);
    for (let i = 0; i < profile.buckets.length; i += 4) {
        if (profile.buckets[i] === choice.event)
            weights[profile.buckets[i + 1]] += profile.buckets[i + 3];
    }
    threadMenu.replaceChildren(new Option("All threads", "-1"));
    for (const [thread, weight] of [...weights.entries()].sort((left, right) => right[1] - left[1])) {
        const { tid, label } = profile.threads[thread];
        const share = formatShare(weight, profile.events[choice.event].weight);
        if (weight || thread === choice.thread)
            threadMenu.add(new Option(`${profile.labels[label].name} ${tid} (${share})`, `${thread}`));
    }
    threadMenu.value = `${choice.thread}`;
    threadMenu.hidden = profile.threads.length < 2;
}

function fillEventMenu() {
    const present = new Set(profile.buckets.filter((_, i) => i % 4 === 0));
    for (const event of [...present].sort((left, right) => left - right))
        eventMenu.add(new Option(profile.events[event].name, `${event}`));
    eventMenu.value = `${choice.event}`;
    eventMenu.hidden = present.size < 2;
}

function fillLegend() {
    for (const [kind, colour] of new Map(profile.labels.map((label) => [label.kind, label.colour]))) {
        const entry = Object.assign(document.createElement("span"), { textContent: kind });
        entry.style.setProperty("--swatch", formatColour(colour));
        byId("legend").append(entry);
    }
}

/**
 * @param {string} id
 * @param {(isOn: boolean) => void} apply
 */
function addToggle(id, apply) {
    const button = byId(id);
    button.addEventListener("click", () => {
        button.ariaPressed = `${button.ariaPressed !== "true"}`;
        apply(button.ariaPressed === "true");
    });
}

/** @param {boolean} isDark */
function setTheme(isDark) {
    byId("dark").ariaPressed = `${isDark}`;
    document.documentElement.classList.toggle("dark", isDark);
    graph.draw();
    strip.draw();
}

// Undoes one thing at a time.
function stepBack() {
    if (document.activeElement === search || (search.value && graph.zoomed === graph.root)) {
        search.value = "";
        find();
        graph.canvas.focus();
    } else if (graph.zoomed !== graph.root) {
        graph.zoom(graph.root);
    } else if (choice.range) {
        choice.range = null;
        refresh();
    } else {
        select(-1);
    }
}

/** @param {KeyboardEvent} event */
function press(event) {
    const isTyping = event.target === search || event.target instanceof HTMLSelectElement;
    const control = {
        "/": "search", "b": "bottom-up", "i": "icicle", "t": "tables", "d": "dark", "?": "show-help",
    }[event.key];
    if (help.open || event.ctrlKey || event.metaKey || event.altKey)
        return;
    if (event.key === "Escape") {
        stepBack();
    } else if (event.key === "Enter" && event.target === search) {
        graph.canvas.focus();
    } else if (control && !isTyping) {
        event.preventDefault();
        byId(control)[control === "search" ? "focus" : "click"]();
    }
}

addToggle("bottom-up", showTree);
addToggle("dark", setTheme);
addToggle("tables", (isOn) => { byId("panels").hidden = !isOn; });
addToggle("icicle", (isOn) => {
    graph.isIcicle = isOn;
    graph.arrange();
});
eventMenu.addEventListener("change", () => {
    choice.event = Number(eventMenu.value);
    fillThreadMenu();
    refresh();
});
threadMenu.addEventListener("change", () => {
    choice.thread = Number(threadMenu.value);
    refresh();
});
search.addEventListener("input", find);
byId("unzoom").addEventListener("click", () => graph.zoom(graph.root));
byId("show-help").addEventListener("click", () => help.showModal());
document.addEventListener("keydown", press);
const darkScheme = matchMedia("(prefers-color-scheme: dark)");
darkScheme.addEventListener("change", () => setTheme(darkScheme.matches));

byId("title").textContent = document.title;
fillEventMenu();
fillThreadMenu();
fillLegend();
setTheme(darkScheme.matches);
refresh();
graph.canvas.focus();
