// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/origin.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "base/user.h"

#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CLOCK_SLACK_SECONDS = 2,
    SECOND = 1000000000,
};

static int64_t zero_of(clockid_t clock)
{
    return ((int64_t)clock_now(CLOCK_REALTIME) - (int64_t)clock_now(clock)) / SECOND;
}

struct jit_origin jit_origin_of(int32_t pid, uint64_t start_time)
{
    struct jit_origin origin = {
        .inner_pid = proc_status_number(pid, "NSpid", pid),
        .owner = proc_status_number(pid, "Uid", geteuid()),
        .birth = proc_start_time(pid),
        .clock_zero = zero_of(CLOCK_MONOTONIC),
    };
    origin.started_at = start_time ? origin.clock_zero + start_time / SECOND
                                   : zero_of(CLOCK_BOOTTIME) + origin.birth / sysconf(_SC_CLK_TCK);
    return origin;
}

bool jit_origin_is_running(const struct jit_origin *origin, int32_t pid)
{
    return origin->birth && origin->birth == proc_start_time(pid);
}

uint32_t jit_origin_owner(const struct jit_origin *origin, int32_t pid)
{
    if (origin->started_at)
        return origin->owner;
    return proc_status_number(pid, "Uid", user_behind_sudo() ?: geteuid());
}

bool jit_origin_may_have_written(const struct jit_origin *origin, uint64_t end_time, int fd)
{
    struct stat status;
    if (!origin->started_at)
        return true;
    return fstat(fd, &status) == 0 && status.st_mtime + CLOCK_SLACK_SECONDS >= origin->started_at &&
           (!end_time || status.st_mtime - CLOCK_SLACK_SECONDS - (int64_t)(end_time / SECOND) <=
                             origin->clock_zero);
}

bool jit_file_was_written_during(const struct recording *recording, int fd)
{
    int64_t start = MIN(recording->created_at, recording_date(recording, 0));
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_mtime >= start / SECOND - CLOCK_SLACK_SECONDS &&
           status.st_mtime <= recording->written_at / SECOND + CLOCK_SLACK_SECONDS;
}
