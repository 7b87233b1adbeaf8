// SPDX-License-Identifier: GPL-3.0-or-later
// A recording, as `unspool unwind` rewrites it and as `unspool stat` totals it.
#include "perfdata/reader.h"
#include "profile/stat.h"
#include "record/recorder.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct error *open_file(int fd, struct reader **reader)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    return reader_open(path, 1, reader);
}

static struct error *total(int fd)
{
    OWNED(reader) *reader = NULL;
    OWNED(stat_table) *stats = NULL;
    TRY(open_file(fd, &reader));
    return stat_load(reader_source(reader), &(struct load_options){0}, &stats);
}

static struct error *rewrite(int from, const struct destination *to, bool compresses)
{
    // The paths in the input must lead to no real file.
    struct recorder_options options = {.compresses = compresses,
                                       .pipeline = {.symfs = "/proc/self/none", .threads = 1}};
    struct recorder_summary summary;
    OWNED(reader) *reader = NULL;
    OWNED(recorder) *recorder = NULL;
    TRY(open_file(from, &reader));
    TRY(recorder_open(reader_source(reader), to, &options, &recorder));
    TRY(recorder_run(recorder, &summary));
    if (total(to->fd))
        abort(); // what we write, we must be able to read
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    elf_version(EV_CURRENT);
    OWNED_FD input = memfd_create("input", 0);
    OWNED_FD output = memfd_create("output", 0);
    if (write(input, data, size) != (ssize_t)size)
        abort();
    error_free(total(input));
    error_free(rewrite(input,
                       &(struct destination){.fd = output, .name = "output", .is_pipe = size & 8},
                       size & 16));
    return 0;
}
