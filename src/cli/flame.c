// SPDX-License-Identifier: GPL-3.0-or-later
// unspool flame
#include "views/flame.h"
#include "cli/command.h"
#include "cli/result.h"
#include "cli/stacks_input.h"
#include "profile/totals.h"

enum {
    OPTION_TITLE = 0x700
};

static const struct argp_option options[] = {
    {"title", OPTION_TITLE, "TEXT", .doc = "Head the graph with TEXT"},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    const char **title = state->input;
    if (key != OPTION_TITLE)
        return ARGP_ERR_UNKNOWN;
    *title = value;
    return 0;
}

static const struct syntax syntax = {
    .options = options,
    .parser = parse_option,
    .shared = TAKES_PROFILE,
    .output_doc = "Write FILE.svg or FILE.html (default: flame.svg, or SVG on standard output "
                  "if that is a pipe or a file)",
    .doc = "Draw a flame graph, from a recording or from folded text.\v"
           "The SVG has hover, zoom and search. The HTML page adds a function table, callers and "
           "callees, and a choice of event, thread and time. Both work offline.\n\n"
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

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    OWNED_READING reading = {0};
    const char *title = NULL;
    reading_parse(&syntax, argc, argv, &reading, &title);
    if (!reading.output)
        reading.output = isatty(STDOUT_FILENO) ? "flame.svg" : "-";
    const char *extension = result_extension(reading.output, ".svg");
    bool is_html =
        !g_ascii_strcasecmp(extension, ".html") || !g_ascii_strcasecmp(extension, ".htm");
    if (!is_html && g_ascii_strcasecmp(extension, ".svg") != 0)
        return error_usage("cannot draw a %s file; name one that ends in .svg or .html", extension);
    reading.load.want_timeline = reading.load.want_lines = is_html;
    reading.load.selection.all_events = is_html && !reading.load.selection.event;
    OWNED(profile) *profile = NULL;
    uint32_t event;
    TRY(stacks_input_load(&reading, &profile, &event));

    title = profile_string(profile, title ?: default_title(profile, event));
    OWNED(output) *output = NULL;
    TRY(result_open(&reading, 0666, &output));
    (is_html ? flame_html_print : flame_svg_print)(profile, event, title, output->stream);
    return result_commit(output, reading.output, "a browser");
}

const struct command command_flame = {"flame", "draw a flame graph, as SVG or HTML", run};
