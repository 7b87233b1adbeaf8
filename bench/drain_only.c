// SPDX-License-Identifier: GPL-3.0-or-later
// The least that any recorder must do: samples a command as unspool does, and drops the samples.
#include "base/diag.h"
#include "capture/capture.h"

static struct error *drain(char **command)
{
    struct capture_options options = {.command = command, .no_thread_counts = true};
    OWNED(capture) *capture = NULL;
    TRY(capture_open(&options, &capture));
    TRY(capture_start(capture));
    struct source *source = capture_source(capture);
    struct record record;
    do
        TRY(source->next(source, &record));
    while (record.bytes);
    return NULL;
}

int main(int argc, char **argv)
{
    struct error *error = argc > 1 ? drain(argv + 1) : error_usage("name a command");
    if (!error)
        return 0;
    diag_note("%s", error->message);
    error_free(error);
    return 1;
}
