// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/gaps.h"

#include "perfdata/mapping_note.h"

static void mark_edge(struct gaps *gaps, uint64_t end)
{
    gaps->edges++;
    gaps->end = end;
}

void gaps_expect(struct gaps *gaps, uint64_t end)
{
    if (end > gaps->end)
        mark_edge(gaps, end);
}

static void apply_note(struct gaps *gaps, enum mapping_news news)
{
    if (news == MAPPINGS_GAP_OPENS) {
        gaps->open_count++;
        mark_edge(gaps, UINT64_MAX);
    } else if (news == MAPPINGS_GAP_CLOSES) {
        gaps->is_told = true;
        if (gaps->open_count && --gaps->open_count == 0)
            mark_edge(gaps, 0);
    }
}

void gaps_apply(struct gaps *gaps, const struct record *record)
{
    struct mapping_note note;
    if (record->type == PERF_RECORD_LOST && !gaps->is_told && record->time >= gaps->end)
        mark_edge(gaps, 0);
    else if (record->type == RECORD_NOTE && mapping_note_parse(record, &note))
        apply_note(gaps, note.news);
}
