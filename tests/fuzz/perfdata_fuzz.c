// SPDX-License-Identifier: GPL-3.0-or-later
// A recording, through the whole pipeline to a profile.
#include "perfdata/reader.h"
#include "profile/load.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    elf_version(EV_CURRENT);
    OWNED_FD file = memfd_create("recording", 0);
    if (write(file, data, size) != (ssize_t)size)
        abort();
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    // The paths in the input must lead to no real file.
    struct load_options options = {.want_timeline = true,
                                   .selection.all_events = true,
                                   .pipeline = {.symfs = "/proc/self/none", .threads = 1}};
    OWNED(reader) *reader = NULL;
    OWNED(profile) *profile = NULL;
    struct error *error = reader_open(path, 1, &reader);
    if (!error) {
        // Without data addresses, no profile would be built.
        VEC_FOREACH(event, &reader_source(reader)->recording->events) {
            if ((*event)->attr.sample_type & PERF_SAMPLE_ADDR)
                options.access_fields = ACCESS_DATA | ACCESS_ADDRESS;
        }
        error = profile_load(reader_source(reader), &options, &profile, &(uint32_t){0});
    }
    error_free(error);
    return 0;
}
