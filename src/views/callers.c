// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/callers.h"

#include "profile/totals.h"
#include "views/numbers.h"
#include "views/tree.h"

// Samples cannot be told apart between functions that share their code, so those are named too.
static void print_heading(const struct profile *profile, uint32_t event,
                          const struct call_tree *tree, FILE *stream)
{
    const struct label *root = call_tree_label_of(tree, 0);
    const struct function *function = &profile->functions.items[root->function];
    fprintf(stream, "%s of %s, which has", tree->is_callers ? "Callers" : "Callees", root->name);
    for (size_t i = 0, count = tree->column_count; i < count; i++) {
        const struct profile_event *shown =
            &profile->events.items[i ? profile->shown.items[i] : event];
        const char *joint = !i ? "" : i + 1 < count ? "," : " and";
        fprintf(stream, "%s %.1f%% of %s", joint,
                percent(call_tree_columns_of(tree, 0)[i].total, shown->weight), shown->name);
    }
    g_autoptr(GString) others = g_string_new(NULL);
    if (function->aliases && *function->name != '_' && function->name != root->name)
        g_string_append_printf(others, ", %s", function->name);
    for (const char **alias = function->aliases; alias && *alias; alias++)
        if (**alias != '_' && *alias != root->name && *alias != function->name)
            g_string_append_printf(others, ", %s", *alias);
    if (others->len)
        fprintf(stream, " (it shares code with%s)", others->str + 1);
    fputc('\n', stream);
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

void callers_print(const struct profile *profile, uint32_t event, const struct callers_query *query,
                   const struct callers_options *options, FILE *stream)
{
    OWNED(call_tree) *tree = (options->is_callers ? callers_of : callees_of)(profile, event, query);
    g_autoptr(GString) shares = g_string_new(NULL);
    g_autofree char *files = list_files(profile, event, query->matches, shares);
    if (options->format == FORMAT_TEXT) {
        print_heading(profile, event, tree, stream);
        fprintf(stream, "%s\n", shares->str);
    }
    struct tree_options layout = {options->min_percent, options->format, files};
    tree_print(profile, event, tree, &layout, stream);
}
