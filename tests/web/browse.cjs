// Usage: node browse.cjs SCENARIO FILE. Plays a scenario in Chromium, and prints its result as JSON.
// The files come from test_flame.py and the other tests, which say what they hold.
const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const ROW = 19;

const open = (page, file) => page.goto(pathToFileURL(file).href);
const text = (page, selector) => page.locator(selector).textContent();
const cells = (page, id) => page.locator(`#${id} tr`).evaluateAll(
    (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" | ")));
const drawn = (page) => page.locator("#boxes title").allTextContents();
const svgBox = (page, name) => page.locator("#boxes g", { hasText: `${name} (` }).locator("rect").first();

// Moves the mouse to a row of the page's graph, and returns what is there.
async function point(page, fraction, depth, isIcicle = false) {
    const { x, y, width, height } = await page.locator("#scroller").boundingBox();
    const offset = (depth + 0.5) * ROW;
    await page.mouse.move(x + fraction * width, y + (isIcicle ? offset : height - offset));
    return text(page, "#status");
}

async function click(page) {
    await page.mouse.down();
    await page.mouse.up();
}

async function press(page, ...keys) {
    for (const key of keys)
        await page.keyboard.press(key);
    return text(page, "#status");
}

const scenarios = {
    async svg(page, file) {
        await open(page, file);
        await svgBox(page, "parse").hover();
        assert.equal(await text(page, "#status"), "parse (600.0 ms, 60.00%)");
        const all = await drawn(page);
        await svgBox(page, "render").click();
        assert.ok((await svgBox(page, "render").boundingBox()).width > 1170);
        assert.ok(!(await drawn(page)).some((title) => title.startsWith("parse")));
        await page.click("#reset");
        assert.deepEqual(await drawn(page), all);
        await page.keyboard.type("/^(copy|parse)$");
        assert.equal(await text(page, "#matched"), "70.0% matched");
        assert.equal(await svgBox(page, "copy").getAttribute("fill"), "#e879f9");
        await page.keyboard.press("Escape");
        assert.equal(await text(page, "#matched"), "");
        return all;
    },

    async mouse(page, file) {
        await open(page, file);
        assert.match(await text(page, "#summary"), /1,000 samples; 50 incomplete \(5.0%\), 7 lost/);
        assert.equal(await point(page, 0.3, 4), "parse (600.0 ms, 60.0%)");
        assert.equal(await text(page, "#tip-name"), "parse");
        await click(page);
        assert.equal(await point(page, 0.98, 4), "parse (600.0 ms, 60.0%)");
        assert.deepEqual(await cells(page, "callers"), ["100.0% | 600.0 ms | main | +0x1"]);
        assert.deepEqual(await cells(page, "callees"),
            ["50.0% | 300.0 ms | copy | +0x4", "16.7% | 100.0 ms | copy | +0x8"]);
        await page.click("#unzoom");
        await page.click("#icicle");
        assert.equal(await point(page, 0.9, 1, true), "worker (200.0 ms, 20.0%)");
        await page.click("#bottom-up");
        assert.equal(await point(page, 0.1, 1, true), "copy (500.0 ms, 50.0%)");
        assert.equal(await point(page, 0.45, 2, true), "render (100.0 ms, 10.0%)");

        assert.match((await cells(page, "functions"))[0], /^50.0% \| 500.0 ms \| 50.0% .* copy /);
        await page.click("#by-total");
        assert.match((await cells(page, "functions"))[0], /^0.0% .* 95.0% .* _start /);
        await page.fill("#search", "^(copy|parse)$");
        assert.equal(await text(page, "#matched"), "70.0% matched");
        await page.locator("#functions button", { hasText: "copy" }).click();
        assert.equal((await cells(page, "callers")).length, 3);
        await page.fill("#search", "");

        await page.selectOption("#thread", { label: "worker 11 (20.0%)" });
        assert.match((await cells(page, "functions"))[0], /^100.0% .* 100.0% .* walk /);
        await page.selectOption("#thread", { label: "All threads" });
        const { x, y, width } = await page.locator("#strip").boundingBox();
        await page.mouse.move(x + width * 0.05, y + 10);
        await page.mouse.down();
        await page.mouse.move(x + width * 0.15, y + 10);
        await page.mouse.up();
        assert.match(await point(page, 0.5, 1, true), /^copy \(10\d.0 ms, 100.0%\)/);
        await click(page);
        await page.click("#strip");
        await page.selectOption("#event", { label: "page-faults" });
        assert.equal(await point(page, 0.5, 1, true), "touch (370, 100.0%)");
    },

    async keyboard(page, file) {
        await page.emulateMedia({ colorScheme: "dark" });
        await open(page, file);
        const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
        assert.equal(await paper(), "rgb(27, 26, 25)");
        await press(page, "d");
        assert.equal(await paper(), "rgb(253, 252, 250)");
        assert.match(await press(page, "ArrowUp", "ArrowUp", "ArrowUp", "ArrowUp"), /^parse /);
        assert.match(await press(page, "ArrowRight", "Enter"), /^render /);
        assert.equal(await text(page, "#selection"), "render");
        assert.match(await press(page, "ArrowLeft"), /^render /);
        assert.match(await press(page, "Escape", "ArrowLeft"), /^parse /);
        assert.match(await press(page, "t", "i", "ArrowUp"), /^main /);
        assert.ok(await page.isHidden("#functions"));
        assert.match(await press(page, "b", "ArrowDown"), /^copy /);
        await page.keyboard.type("/render");
        assert.equal(await text(page, "#matched"), "15.0% matched");
        await press(page, "Escape", "?");
        assert.ok(await page.isVisible("#help"));
        await press(page, "Escape", "Shift+Tab", "Shift+ArrowLeft", "Shift+ArrowLeft", "ArrowRight");
        assert.match(await text(page, "#range"), /^0.050 s – 0.959 s \(--time 0.05145\d,0.9595\d\d\)$/);
    },

    // Searches and zooms in a tree of 100,000 nodes.
    async large(page, file) {
        await open(page, file);
        await page.keyboard.type("/leaf_7$");
        await page.keyboard.press("Enter");
        const matched = await text(page, "#matched");
        if (file.endsWith(".svg")) {
            await svgBox(page, "branch_3").click();
            return { matched, boxes: (await drawn(page)).length };
        }
        await point(page, 0.505, 2);
        await click(page);
        await page.click("#bottom-up");
        return { matched, status: await point(page, 0.001, 1) };
    },

    async functions(page, file) {
        await open(page, file);
        return cells(page, "functions");
    },

    // Returns the source lines of the function with the most weight of its own.
    async lines(page, file) {
        await open(page, file);
        assert.ok(await page.isHidden("#source"));
        await page.locator("#functions button").first().click();
        assert.ok(await page.isVisible("#lines"));
        return cells(page, "lines");
    },

    // Returns the names that the file shows. An injected script would fail the run.
    async names(page, file) {
        await open(page, file);
        if (file.endsWith(".svg"))
            return drawn(page);
        await page.locator("#functions button").first().click();
        return page.locator("#functions button, #thread option, #title").allTextContents();
    },

    // Returns the total and self weights of speedscope's own table.
    async speedscope(page, file) {
        await open(page, require.resolve("speedscope/dist/release/index.html"));
        await page.setInputFiles("#file", file);
        await page.waitForFunction(() => document.title.includes("samples"));
        await page.getByText("Sandwich").click();
        await page.locator("table > tr").first().waitFor();
        return page.locator("table > tr").evaluateAll(
            (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
    },
};

async function main(scenario, file) {
    const browser = await chromium.launch({
        executablePath: process.env.CHROMIUM,
        args: ["--disable-quic", "--enable-unsafe-swiftshader"],
    });
    try {
        const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
        page.setDefaultTimeout(60000);
        const faults = [];
        page.on("pageerror", (error) => faults.push(error.stack));
        page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
        await page.route(/^https?:/, (route) => faults.push(route.request().url()) && route.abort());
        const result = await scenarios[scenario](page, file).finally(() => assert.deepEqual(faults, []));
        console.log(JSON.stringify(result ?? null));
    } finally {
        await browser.close();
    }
}

main(...process.argv.slice(2));
