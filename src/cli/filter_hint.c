// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/filter_hint.h"

#include "base/diag.h"
#include "views/numbers.h"

static bool has_time(const struct load_options *options)
{
    return options->selection.filter.start_time || options->selection.filter.end_time;
}

char *filter_hint_options(const struct load_options *options, bool of_frames)
{
    const struct {
        const char *name;
        bool is_given;
    } all[] = {
        {"--pid", options->selection.filter.pids.count > 0},
        {"--tid", options->selection.filter.tids.count > 0},
        {"--comm", options->selection.filter.comms.count > 0},
        {"--time", has_time(options)},
        {"--data", options->selection.data.count > 0},
        {"--level", options->selection.levels.count > 0},
        {"--focus", options->selection.focus != NULL},
        {"--hide", of_frames && options->selection.hide},
        {"--no-inline", of_frames && options->selection.no_inlines},
    };
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        if (all[i].is_given)
            g_string_append_printf(text, "%s%s", text->len ? " and " : "", all[i].name);
    return g_string_free(text, FALSE);
}

void filter_hint_print(const struct load_options *options, struct sample_span recorded)
{
    g_autofree char *names = filter_hint_options(options, false);
    if (!*names || !recorded.samples)
        return;
    g_autofree char *times =
        g_strdup_printf(", which run from %.6f to %.6f", (double)recorded.first_time / 1e9,
                        (double)recorded.last_time / 1e9);
    diag_warn("%s kept none of the %s samples%s", names, format_count(recorded.samples).text,
              has_time(options) ? times : "");
}
