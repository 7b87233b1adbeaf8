// SPDX-License-Identifier: GPL-3.0-or-later
#include "views/summary.h"

#include <inttypes.h>

const char *summary_unit(const struct profile *profile, uint32_t event)
{
    return profile->weighs_samples                       ? "samples"
           : profile->events.items[event].weighs_latency ? "cycles"
           : weighs_time(profile, event)                 ? "nanoseconds"
                                                         : "events";
}

char *summary_text(const struct profile *profile, uint32_t event)
{
    const struct profile_event *shown = &profile->events.items[event];
    if (is_folded(profile))
        return g_strdup_printf("folded stacks: %s in all; %.1f%% marked incomplete",
                               format_count(shown->weight).text,
                               percent(shown->incomplete, shown->samples));
    GString *text = g_string_new(shown->name);
    g_string_append(text, shown->weighs_latency ? ", by latency in cycles: " : ": ");
    if (!profile->weighs_samples)
        g_string_append_printf(text, "%s in ",
                               format_weight(shown->weight, shown->is_nanoseconds).text);
    g_string_append_printf(text, "%s samples; %s incomplete (%.1f%%), %s lost",
                           format_count(shown->samples).text, format_count(shown->incomplete).text,
                           percent(shown->incomplete, shown->samples),
                           format_count(profile->lost).text);
    return g_string_free(text, FALSE);
}

json_t *summary_json(const struct profile *profile, uint32_t event)
{
    const struct profile_event *shown = &profile->events.items[event];
    return json_pack("{ss ss so so so so}", "event", shown->name, "unit",
                     summary_unit(profile, event), "weight", json_count(shown->weight), "samples",
                     json_count(shown->samples), "incomplete", json_count(shown->incomplete),
                     "lost", is_folded(profile) ? json_null() : json_count(profile->lost));
}

void summary_print_omission(size_t rows, double min_percent, FILE *stream)
{
    fprintf(stream, "(%s more below %g%%; --min-percent 0 shows all)\n", format_count(rows).text,
            min_percent);
}

char *place_text(const struct profile *profile, const struct frame *frame)
{
    const struct function *function = &profile->functions.items[frame->function];
    if (frame->file && frame->line) {
        const char *slash = strrchr(frame->file, '/');
        return g_strdup_printf("%s:%" PRIu32, slash ? slash + 1 : frame->file, frame->line);
    }
    if (function->object == NO_ID || (frame->is_tail_call && !frame->function_offset))
        return g_strdup("");
    return g_strdup_printf("+0x%" PRIx64, frame->function_offset);
}

char *site_text(const struct profile *profile, const struct frame *frame)
{
    g_autofree char *place = place_text(profile, frame);
    return g_strconcat(place, frame->is_tail_call && *place ? " " : "",
                       frame->is_tail_call ? "(tail call)" : "", NULL);
}
