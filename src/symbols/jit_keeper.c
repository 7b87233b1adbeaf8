// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit_keeper.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "perfdata/sideband.h"
#include "symbols/jit_processes.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    FOLLOWED_MAX = 100, // each takes up to three descriptors
    CLOCK_SLACK_SECONDS = 2,
};

struct copy {
    int source; // -1 until the file appears
    off_t size;
};

struct followed {
    const struct jit_process *process;
    int32_t inner_pid; // in its own namespace
    uid_t owner;
    time_t started_at; // an older file is that of an earlier process
    int tmp_directory; // its own /tmp, which this keeps within reach after its end
    struct copy copies[JIT_FORMAT_COUNT];
};

struct jit_keeper {
    struct jit_processes *processes;
    VEC(struct followed) followed;
};

struct jit_keeper *jit_keeper_new(void)
{
    struct jit_keeper *keeper = g_new0(struct jit_keeper, 1);
    keeper->processes = jit_processes_new();
    return keeper;
}

static int open_source(const struct followed *followed, enum jit_format format)
{
    const struct jit_process *process = followed->process;
    g_autofree char *path = jit_process_path(process, format, followed->inner_pid);
    if (!path)
        return -1;
    g_autofree char *inside =
        format == JIT_MAP
            ? g_strdup_printf("/proc/self/fd/%d%s", followed->tmp_directory, strrchr(path, '/'))
            : g_strdup_printf("/proc/%d/root%s", process->pid, path);
    int fd = jit_file_open(inside, followed->owner);
    if (fd < 0 && followed->inner_pid == process->pid)
        fd = jit_file_open(path, followed->owner);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_mtime < followed->started_at) {
        close(fd);
        return -1;
    }
    return fd;
}

static void update_copy(struct followed *followed, enum jit_format format, bool is_last)
{
    struct copy *copy = &followed->copies[format];
    if (copy->source < 0)
        copy->source = open_source(followed, format);
    struct stat status;
    if (fstat(copy->source, &status) != 0 || (status.st_size == copy->size && !is_last))
        return;
    // Some runtimes write their map anew each time.
    if (status.st_size < copy->size || (is_last && format == JIT_MAP))
        copy->size = 0;
    OWNED_FD target = cache_create(&followed->process->key, jit_format_part(format));
    if (lseek(target, copy->size, SEEK_SET) >= 0 && file_copy(copy->source, &copy->size, target))
        (void)!ftruncate(target, copy->size);
}

static void finish(struct jit_keeper *keeper, size_t index)
{
    struct followed *followed = &keeper->followed.items[index];
    for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
        update_copy(followed, format, true);
        fd_cleanup(&followed->copies[format].source);
    }
    fd_cleanup(&followed->tmp_directory);
    *followed = keeper->followed.items[--keeper->followed.count];
}

void jit_keeper_free(struct jit_keeper *keeper)
{
    while (keeper->followed.count)
        finish(keeper, 0);
    vec_free(&keeper->followed);
    jit_processes_free(keeper->processes);
    g_free(keeper);
}

void jit_keeper_observe(struct jit_keeper *keeper, const struct record *record)
{
    jit_processes_observe(keeper->processes, record);
    struct fork_record exit;
    if (record->type != PERF_RECORD_EXIT || !fork_record_parse(record, &exit) ||
        exit.pid != exit.tid)
        return;
    for (size_t i = keeper->followed.count; i-- > 0;)
        if (keeper->followed.items[i].process->pid == exit.pid)
            finish(keeper, i);
}

// The last number on a line of /proc/PID/status.
static int64_t last_number(const char *status, const char *label, int64_t otherwise)
{
    const char *line = status ? strstr(status, label) : NULL;
    const char *end = line ? strchr(line + 1, '\n') : NULL;
    const char *tab = end ? memrchr(line, '\t', end - line) : NULL;
    return tab ? g_ascii_strtoll(tab, NULL, 10) : otherwise;
}

static time_t wall_time_of_start(const struct process *process)
{
    int64_t age = g_get_monotonic_time() - (int64_t)(process->start_time / 1000);
    return process->start_time ? (g_get_real_time() - age) / G_USEC_PER_SEC - CLOCK_SLACK_SECONDS
                               : 0;
}

void jit_keeper_follow(struct jit_keeper *keeper, const struct process *process, uint64_t time,
                       GByteArray *notes)
{
    struct jit_process *jit = jit_processes_get(keeper->processes, process->pid);
    if (jit->key.size || keeper->followed.count == FOLLOWED_MAX)
        return;
    jit_process_append_note(jit, time, notes);
    // An empty copy keeps a reader from taking a later process's map for this one's.
    fd_cleanup(&(int){cache_create(&jit->key, jit_format_part(JIT_MAP))});

    g_autofree char *status_path = g_strdup_printf("/proc/%d/status", process->pid);
    g_autofree char *tmp_path = g_strdup_printf("/proc/%d/root/tmp", process->pid);
    g_autofree char *status = NULL;
    g_file_get_contents(status_path, &status, NULL, NULL);
    struct followed followed = {
        .process = jit,
        .inner_pid = last_number(status, "\nNSpid:", process->pid),
        .owner = last_number(status, "\nUid:", geteuid()),
        .started_at = wall_time_of_start(process),
        .tmp_directory = open(tmp_path, O_PATH | O_DIRECTORY | O_CLOEXEC),
    };
    for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++)
        followed.copies[format].source = open_source(&followed, format);
    vec_push(&keeper->followed, followed);
}

void jit_keeper_flush(struct jit_keeper *keeper)
{
    VEC_FOREACH(followed, &keeper->followed)
        for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++)
            update_copy(followed, format, false);
}
