// SPDX-License-Identifier: GPL-3.0-or-later
#include "cli/progress.h"

enum {
    RECORDS_PER_CHECK = 1024,
    FIRST_DELAY = 500000, // microseconds
    REDRAW_DELAY = 100000,
    BAR_WIDTH = 30,
};

static void draw(struct progress *progress)
{
    double done = reader_progress(progress->reader);
    char bar[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < done * BAR_WIDTH ? '#' : '.';
    if (done < 0)
        fprintf(stderr, "\rreading: %u records", progress->records);
    else
        fprintf(stderr, "\rreading [%s] %3.0f%%", bar, 100 * done);
    progress->is_drawn = true;
    progress->next_draw = g_get_monotonic_time() + REDRAW_DELAY;
}

static struct error *next(struct source *source, struct record *record)
{
    struct progress *progress = (struct progress *)source;
    struct source *inner = reader_source(progress->reader);
    TRY(inner->next(inner, record));
    if (!record->bytes && progress->is_drawn)
        fputs("\r\033[K", stderr);
    else if (++progress->records % RECORDS_PER_CHECK == 0 &&
             g_get_monotonic_time() >= progress->next_draw)
        draw(progress);
    return NULL;
}

struct source *progress_watch(struct progress *progress, struct reader *reader)
{
    if (!isatty(STDERR_FILENO))
        return reader_source(reader);
    *progress = (struct progress){
        .source = {.recording = reader_source(reader)->recording, .next = next},
        .reader = reader,
        .next_draw = g_get_monotonic_time() + FIRST_DELAY,
    };
    return &progress->source;
}
