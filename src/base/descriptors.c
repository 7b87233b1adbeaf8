// SPDX-License-Identifier: GPL-3.0-or-later
#include "base/descriptors.h"

#include <glib.h>
#include <sys/resource.h>

enum {
    PER_THREAD = 5,
    UNWINDING_THREADS_MAX = 16,
    OTHER_THREADS = 3,
};

static unsigned limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return MIN(files.rlim_cur, INT_MAX);
}

unsigned descriptors_left(void)
{
    g_autoptr(GDir) listing = g_dir_open("/proc/self/fd", 0, NULL);
    unsigned used = 0;
    while (listing && g_dir_read_name(listing))
        used++;
    return limit() - MIN(used, limit());
}

bool descriptor_is_spare(int fd)
{
    unsigned threads = MIN(g_get_num_processors(), UNWINDING_THREADS_MAX) + OTHER_THREADS;
    return fd >= 0 && fd + threads * PER_THREAD < limit();
}
