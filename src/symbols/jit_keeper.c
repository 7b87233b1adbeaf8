// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit_keeper.h"

#include "base/diag.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "perfdata/sideband.h"
#include "symbols/jit_processes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    FOLLOWED_MAX = 100, // each takes up to three descriptors
};

struct copy {
    int source; // -1 until the file appears
    off_t size;
    bool has_failed;
};

struct followed {
    const struct jit_process *process;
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
    g_autofree char *path = jit_process_path(process, format, process->origin.inner_pid);
    if (!path)
        return -1;
    g_autofree char *inside =
        format == JIT_MAP
            ? g_strdup_printf("/proc/self/fd/%d%s", followed->tmp_directory, strrchr(path, '/'))
            : g_strdup_printf("/proc/%d/root%s", process->pid, path);
    int fd = jit_file_open(inside, process->origin.owner);
    if (fd < 0 && process->origin.inner_pid == process->pid)
        fd = jit_file_open(path, process->origin.owner);
    if (fd >= 0 && !jit_origin_may_have_written(&process->origin, 0, fd)) {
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
    if (copy->has_failed || fstat(copy->source, &status) != 0 ||
        (status.st_size == copy->size && !is_last))
        return;
    // Some runtimes write their map anew each time.
    if (status.st_size < copy->size || (is_last && format == JIT_MAP))
        copy->size = 0;
    OWNED_FD target = cache_create(&followed->process->key, jit_format_part(format));
    if (lseek(target, copy->size, SEEK_SET) < 0)
        return;
    copy->has_failed = !file_copy(copy->source, &copy->size, target);
    if (copy->has_failed)
        diag_warn("cannot keep a copy of the JIT names of process %d: %s", followed->process->pid,
                  g_strerror(errno));
    // A part would give replaced code its old name.
    (void)!ftruncate(target, copy->has_failed ? 0 : copy->size);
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

void jit_keeper_follow(struct jit_keeper *keeper, const struct process *process, uint64_t time,
                       GByteArray *notes)
{
    struct jit_process *jit = jit_processes_get(keeper->processes, process->pid);
    if (jit->key.size || keeper->followed.count == FOLLOWED_MAX)
        return;
    jit->origin = jit_origin_of(process->pid, process->start_time);
    jit_process_append_note(jit, time, notes);

    g_autofree char *tmp_path = g_strdup_printf("/proc/%d/root/tmp", process->pid);
    struct followed followed = {
        .process = jit,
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
