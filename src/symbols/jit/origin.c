// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/origin.h"

#include "base/user.h"

#include <glib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    CLOCK_SLACK_SECONDS = 2,
    SECOND = 1000000000,
    BIRTH_FIELD = 20, // of /proc/PID/stat, counted from the end of the name
};

static char *read_proc(int32_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

// The last number on a line of /proc/PID/status.
static int64_t last_number(const char *status, const char *label, int64_t otherwise)
{
    const char *line = status ? strstr(status, label) : NULL;
    const char *end = line ? strchr(line + 1, '\n') : NULL;
    const char *tab = end ? memrchr(line, '\t', end - line) : NULL;
    return tab ? g_ascii_strtoll(tab, NULL, 10) : otherwise;
}

// In clock ticks since the boot.
static uint64_t birth_of(int32_t pid)
{
    g_autofree char *text = read_proc(pid, "stat");
    const char *field = text ? strrchr(text, ')') : NULL;
    for (int i = 0; field && i < BIRTH_FIELD; i++)
        field = strchr(field + 1, ' ');
    return field ? g_ascii_strtoull(field, NULL, 10) : 0;
}

static int64_t zero_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (g_get_real_time() - now.tv_nsec / 1000) / G_USEC_PER_SEC - now.tv_sec;
}

struct jit_origin jit_origin_of(int32_t pid, uint64_t start_time)
{
    g_autofree char *status = read_proc(pid, "status");
    struct jit_origin origin = {
        .inner_pid = last_number(status, "\nNSpid:", pid),
        .owner = last_number(status, "\nUid:", geteuid()),
        .birth = birth_of(pid),
        .clock_zero = zero_of(CLOCK_MONOTONIC),
    };
    origin.started_at = start_time ? origin.clock_zero + start_time / SECOND
                                   : zero_of(CLOCK_BOOTTIME) + origin.birth / sysconf(_SC_CLK_TCK);
    return origin;
}

bool jit_origin_is_running(const struct jit_origin *origin, int32_t pid)
{
    return origin->birth && origin->birth == birth_of(pid);
}

int jit_thread_count(int32_t pid)
{
    g_autofree char *status = read_proc(pid, "status");
    return last_number(status, "\nThreads:", 0);
}

uint32_t jit_origin_owner(const struct jit_origin *origin, int32_t pid)
{
    if (origin->started_at)
        return origin->owner;
    g_autofree char *status = read_proc(pid, "status");
    return last_number(status, "\nUid:", user_behind_sudo() ?: geteuid());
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
