// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/summary.h"

#include <inttypes.h>

const char *summary_unit(const struct profile *profile, const struct profile_event *event)
{
    return profile->weighs_samples ? "samples" : event->is_nanoseconds ? "nanoseconds" : "events";
}

char *summary_text(const struct profile *profile)
{
    return summary_text_of(profile, shown_event(profile));
}

char *summary_text_of(const struct profile *profile, const struct profile_event *event)
{
    if (is_folded(profile))
        return g_strdup_printf("folded stacks: %s in all; %.1f%% marked incomplete",
                               format_count(event->weight).text,
                               percent(event->incomplete, event->samples));
    GString *text = g_string_new(event->name);
    g_string_append(text, ": ");
    if (!profile->weighs_samples)
        g_string_append_printf(text, "%s in ",
                               format_weight(event->weight, event->is_nanoseconds).text);
    g_string_append_printf(text, "%s samples; %s incomplete (%.1f%%), %s lost",
                           format_count(event->samples).text, format_count(event->incomplete).text,
                           percent(event->incomplete, event->samples),
                           format_count(profile->lost).text);
    return g_string_free(text, FALSE);
}

json_t *summary_json(const struct profile *profile, const struct profile_event *event)
{
    return json_pack("{ss ss so so so so}", "event", event->name, "unit",
                     summary_unit(profile, event), "weight", json_count(event->weight), "samples",
                     json_count(event->samples), "incomplete", json_count(event->incomplete),
                     "lost", is_folded(profile) ? json_null() : json_count(profile->lost));
}

void summary_print_omission(size_t rows, double min_percent, FILE *stream)
{
    fprintf(stream, "(%s more below %g%%; --min-percent 0 shows all)\n", format_count(rows).text,
            min_percent);
}

char *site_text(const struct profile *profile, const struct frame *frame)
{
    const struct function *function = &profile->functions.items[frame->function];
    if (frame->file && frame->line) {
        const char *slash = strrchr(frame->file, '/');
        return g_strdup_printf("%s:%" PRIu32, slash ? slash + 1 : frame->file, frame->line);
    }
    if (function->object == NO_ID)
        return g_strdup("");
    return g_strdup_printf("+0x%" PRIx64, frame->function_offset);
}
