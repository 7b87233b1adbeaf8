// SPDX-License-Identifier: GPL-3.0-or-later
// unspool flame
#include "views/flame.h"
#include "base/diag.h"
#include "cli/command.h"
#include "cli/result.h"
#include "cli/source_options.h"
#include "cli/stacks_input.h"
#include "profile/totals.h"

enum {
    OPTION_TITLE = 0x700,
    OPTION_SOURCE,
};

static const struct argp_option options[] = {
    {"title", OPTION_TITLE, "TEXT", .doc = "Head the graph with TEXT"},
    {"source", OPTION_SOURCE, .doc = "Put the text of the sampled source lines into the HTML page"},
    SOURCE_OPTIONS,
    {0},
};

struct arguments {
    const char *title;
    bool with_source;
    struct source_options sources;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case OPTION_TITLE:
        arguments->title = value;
        return 0;
    case OPTION_SOURCE:
        arguments->with_source = true;
        return 0;
    case ARGP_KEY_END:
        if (!arguments->with_source &&
            (arguments->sources.directory || arguments->sources.shows_changed))
            argp_error(state, "--source-dir and --stale-source need --source");
        return 0;
    default:
        return source_option_parse(key, value, state, &arguments->sources);
    }
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .shared = TAKES_PROFILE,
    .output_doc = "Write FILE.svg or FILE.html (default: flame.svg, or SVG on standard output "
                  "if that is a pipe or a file)",
    .doc =
        "Draw a flame graph, from a recording or from folded text.\v"
        "The SVG has hover, zoom and search. The HTML page adds a function table, callers, "
        "callees and source lines, and a choice of event, thread and time. Both work offline.\n\n"
        "Examples:\n"
        "  unspool flame -o flame.html\n"
        "  unspool flame --comm worker > workers.svg\n"
        "  unspool flame -i stacks.folded -o flame.svg",
};

// The name of the threads with the most weight.
static const char *default_title(const struct profile *profile, uint32_t event)
{
    OWNED(totals) *totals = totals_new(profile, event, &(struct total_keys){{KEY_COMM}, 1});
    const struct total *heaviest = totals->rows.items;
    VEC_FOREACH(row, &totals->rows)
        heaviest = row->total > heaviest->total ? row : heaviest;
    return (heaviest ? profile->threads.items[heaviest->thread].comm : NULL) ?: "Flame graph";
}

static struct error *draw(const struct reading *reading, const struct loaded *loaded,
                          const char *title, bool is_html, const struct frame_text *texts)
{
    title = profile_string(loaded->profile, title ?: default_title(loaded->profile, loaded->event));
    OWNED(output) *output = NULL;
    TRY(result_open(reading, 0666, &output));
    if (is_html)
        flame_html_print(loaded->profile, loaded->event, title, texts, output->stream);
    else
        flame_svg_print(loaded->profile, loaded->event, title, output->stream);
    return result_commit(output, reading->output, "a browser");
}

static struct error *draw_with_source(const struct reading *reading,
                                      const struct arguments *arguments)
{
    OWNED_RECORDING_INPUT input = {0};
    OWNED_LOADED loaded = {0};
    TRY(reading_open(reading, &input, &loaded));
    OWNED(sources) *sources = sources_new(&arguments->sources, input.source->recording->written_at);
    g_autofree struct frame_text *texts =
        frame_texts_new(loaded.profile, loaded.collector->interner.symbols, sources);
    g_auto(GStrv) doubts = sources_doubts(sources);
    for (char **doubt = doubts; *doubt; doubt++)
        diag_warn("%s", *doubt);
    return draw(reading, &loaded, arguments->title, true, texts);
}

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    struct arguments arguments = {0};
    reading_parse(&syntax, argc, argv, &reading, &arguments);
    if (!reading.output)
        reading.output = isatty(STDOUT_FILENO) ? "flame.svg" : "-";
    const char *extension = result_extension(reading.output, ".svg");
    bool is_html =
        !g_ascii_strcasecmp(extension, ".html") || !g_ascii_strcasecmp(extension, ".htm");
    if (!is_html && g_ascii_strcasecmp(extension, ".svg") != 0)
        return error_usage("cannot draw a %s file; name one that ends in .svg or .html", extension);
    reading.load.want_timeline = reading.load.want_lines = is_html;
    reading.load.selection.all_events = is_html && !reading.load.selection.event;
    if (arguments.with_source)
        return is_html ? draw_with_source(&reading, &arguments)
                       : error_usage(
                             "--source is for the HTML page; give -o a name that ends in .html");
    OWNED_LOADED loaded = {0};
    TRY(stacks_input_load(&reading, &loaded.profile, &loaded.event));
    return draw(&reading, &loaded, arguments.title, is_html, NULL);
}

const struct command command_flame = {"flame", "draw a flame graph, as SVG or HTML", run};
