// SPDX-License-Identifier: GPL-3.0-or-later
// unspool callers and unspool callees
#include "profile/callers.h"
#include "cli/command.h"
#include "cli/listing.h"
#include "cli/filter_hint.h"
#include "profile/lookup.h"
#include "profile/short_name.h"
#include "profile/totals.h"
#include "views/summary.h"
#include "views/tree.h"

enum {
    OPTION_NO_SITES = 0x700
};

struct arguments {
    struct listing listing;
    struct callers_query query;
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->listing;
        return 0;
    case OPTION_NO_SITES:
        arguments->query.by_site = false;
        return 0;
    case ARGP_KEY_ARG:
        if (arguments->query.name)
            return ARGP_ERR_UNKNOWN;
        arguments->query.name = value;
        return 0;
    case ARGP_KEY_NO_ARGS:
        argp_error(state, "name a function; 'unspool report' lists them");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

// Samples cannot be told apart between functions that share their code, so those are named too.
static void print_heading(const struct profile *profile, uint32_t event,
                          const struct call_tree *tree, bool is_callers)
{
    const struct label *root = call_tree_label_of(tree, 0);
    const struct function *function = &profile->functions.items[root->function];
    printf("%s of %s, which has %.1f%% of %s", is_callers ? "Callers" : "Callees", root->name,
           percent(tree->nodes.items[0].total, profile->events.items[event].weight),
           profile->events.items[event].name);
    g_autoptr(GString) others = g_string_new(NULL);
    if (function->aliases && *function->name != '_' && function->name != root->name)
        g_string_append_printf(others, ", %s", function->name);
    for (const char **alias = function->aliases; alias && *alias; alias++)
        if (**alias != '_' && *alias != root->name && *alias != function->name)
            g_string_append_printf(others, ", %s", *alias);
    if (others->len)
        printf(" (it shares code with%s)", others->str + 1);
    putchar('\n');
}

// Lists the files that have a sampled function of the name. Where there are several, `shares` gets
// a line for each such function.
static char *list_files(const struct profile *profile, uint32_t event, const bool *matches,
                        GString *shares)
{
    OWNED(totals) *totals =
        totals_new(profile, event, &(struct total_keys){{KEY_SYMBOL, KEY_DSO}, 2});
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    VEC_FOREACH(row, &totals->rows) {
        uint32_t id = profile->frames.items[row->frame].function;
        if (!matches[id])
            continue;
        const struct function *function = &profile->functions.items[id];
        const char *file = function_file_name(profile, function);
        if (!g_ptr_array_find(files, file, NULL))
            g_ptr_array_add(files, (char *)file);
        g_string_append_printf(shares, "%5.1f%% is %s in %s\n",
                               percent(row->total, profile->events.items[event].weight),
                               function->name, file);
    }
    if (files->len < 2)
        g_string_truncate(shares, 0);
    g_ptr_array_add(files, NULL);
    return g_strjoinv(", ", (char **)files->pdata);
}

static struct error *run(int argc, char **argv, bool is_callers, const char *doc)
{
    const struct argp parser = {
        .options =
            (const struct argp_option[]){
                {"no-sites", OPTION_NO_SITES,
                 .doc = "Merge calls from different lines of a function"},
                {0},
            },
        .parser = parse_option,
        .args_doc = "FUNCTION",
        .doc = doc,
        .children = (const struct argp_child[]){{.argp = &listing_argp}, {0}},
    };
    OWNED_READING reading = {0};
    struct arguments arguments = {.listing.reading = &reading, .query.by_site = true};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);
    struct callers_query *query = &arguments.query;
    reading.load.want_lines = query->by_site;
    // A full name means one overload or instance, which short names would merge with the others.
    g_autofree char *shortened = short_name(query->name);
    reading.load.full_names |= !g_str_equal(shortened, query->name);
    OWNED(profile) *profile = NULL;
    uint32_t event;
    TRY(reading_load(&reading, &profile, &event));

    query->name = profile_string(profile, query->name);
    g_autofree bool *matches = NULL;
    struct error *absence = lookup_function(profile, event, query->name, &matches);
    g_autofree char *filters = filter_hint_options(&reading.load, true);
    TRY(*filters ? error_wrap(absence, "with %s", filters) : absence);
    query->matches = matches;
    OWNED(call_tree) *tree = (is_callers ? callers_of : callees_of)(profile, event, query);
    const struct listing *listing = &arguments.listing;
    g_autoptr(GString) shares = g_string_new(NULL);
    g_autofree char *files = list_files(profile, event, matches, shares);
    if (listing->format == FORMAT_TEXT) {
        print_heading(profile, event, tree, is_callers);
        puts(shares->str);
    }
    struct tree_options options = {is_callers, listing->min_percent, listing->format, files};
    tree_print(profile, event, tree, &options, stdout);
    return NULL;
}

static struct error *run_callers(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    return run(argc, argv, true,
               "Show who called a function, and from where.\v"
               "Samples anywhere beneath FUNCTION count, and shares are of their sum. Self is the "
               "part taken in FUNCTION itself. A row that does not branch is the caller of the "
               "row above.\n\n"
               "Examples:\n"
               "  unspool callers memcpy\n"
               "  unspool callers -e page-faults --no-sites std::vector::push_back");
}

static struct error *run_callees(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    return run(argc, argv, false,
               "Show what a function called, and from where.\v"
               "Samples anywhere beneath FUNCTION count, and shares are of their sum. A row that "
               "does not branch was called by the row above.\n\n"
               "Examples:\n"
               "  unspool callees main\n"
               "  unspool callees --min-percent 5 parse_file");
}

const struct command command_callers = {"callers", "show who called a function", run_callers};
const struct command command_callees = {"callees", "show what a function called", run_callees};
