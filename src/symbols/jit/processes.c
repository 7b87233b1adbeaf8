// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit/processes.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "perfdata/note.h"
#include "perfdata/sideband.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct jit_processes {
    VEC(struct jit_process *) all;
    GHashTable *by_pid;
};

struct jit_note {
    int32_t pid;
    uint32_t key[BUILD_ID_MAX / 4];
    struct jit_origin origin;
};

struct jit_processes *jit_processes_new(void)
{
    struct jit_processes *processes = g_new0(struct jit_processes, 1);
    processes->by_pid = g_hash_table_new(NULL, NULL);
    return processes;
}

void jit_processes_free(struct jit_processes *processes)
{
    VEC_FOREACH(process, &processes->all) {
        g_free((*process)->dump_path);
        g_free(*process);
    }
    vec_free(&processes->all);
    g_hash_table_destroy(processes->by_pid);
    g_free(processes);
}

static void end(struct jit_processes *processes, int32_t pid, uint64_t time)
{
    struct jit_process *process = g_hash_table_lookup(processes->by_pid, GINT_TO_POINTER(pid));
    if (process)
        process->end_time = time;
}

static struct jit_process *start(struct jit_processes *processes, int32_t pid,
                                 struct jit_process *parent)
{
    struct jit_process *process = g_new(struct jit_process, 1);
    *process = (struct jit_process){.index = processes->all.count, .pid = pid, .parent = parent};
    vec_push(&processes->all, process);
    g_hash_table_insert(processes->by_pid, GINT_TO_POINTER(pid), process);
    return process;
}

struct jit_process *jit_processes_get(struct jit_processes *processes, int32_t pid)
{
    return g_hash_table_lookup(processes->by_pid, GINT_TO_POINTER(pid))
               ?: start(processes, pid, NULL);
}

bool jit_is_dump_path(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && g_str_has_prefix(name, "/jit-") && g_str_has_suffix(name, ".dump");
}

void jit_process_set_dump(struct jit_process *process, const char *path)
{
    g_free(process->dump_path);
    process->dump_path = g_strdup(path);
}

static void observe_note(struct jit_processes *processes, struct cursor payload)
{
    struct jit_note note;
    cursor_copy(&payload, &note, sizeof note);
    if (payload.failed)
        return;
    struct jit_process *process = jit_processes_get(processes, note.pid);
    process->key = build_id_from(note.key, sizeof note.key);
    process->origin = note.origin;
}

void jit_processes_observe(struct jit_processes *processes, const struct record *record)
{
    struct fork_record fork;
    struct comm_record comm;
    struct mmap_record mmap;
    struct note note;
    if (record->type == PERF_RECORD_FORK) {
        // Forks at time 0 are made up, for processes that were found running.
        if (record->time && fork_record_parse(record, &fork) && fork.pid != fork.parent_pid)
            start(processes, fork.pid, jit_processes_get(processes, fork.parent_pid));
    } else if (record->type == PERF_RECORD_EXIT) {
        if (fork_record_parse(record, &fork) && fork.pid == fork.tid)
            end(processes, fork.pid, record->time);
    } else if (record->type == PERF_RECORD_COMM) {
        if (comm_record_parse(record, &comm) && comm.is_exec) {
            end(processes, comm.pid, record->time);
            start(processes, comm.pid, NULL);
        }
    } else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
        if (mmap_record_parse(record, &mmap) && jit_is_dump_path(mmap.path))
            jit_process_set_dump(jit_processes_get(processes, mmap.pid), mmap.path);
    } else if (note_parse(record, &note) && note.kind == NOTE_JIT) {
        observe_note(processes, note.payload);
    }
}

void jit_process_append_note(struct jit_process *process, uint64_t time, GByteArray *notes)
{
    struct jit_note note = {.pid = process->pid, .origin = process->origin};
    for (size_t i = 0; i < G_N_ELEMENTS(note.key); i++)
        note.key[i] = g_random_int();
    process->key = build_id_from(note.key, sizeof note.key);
    note_append(notes, NOTE_JIT, time, &note, sizeof note);
}

const char *jit_format_part(enum jit_format format)
{
    return format == JIT_MAP ? "map" : "jitdump";
}

char *jit_process_path(const struct jit_process *process, enum jit_format format, int32_t pid)
{
    return format == JIT_MAP ? g_strdup_printf("/tmp/perf-%d.map", pid)
                             : g_strdup(process->dump_path);
}

int jit_file_open(const char *path, uid_t owner)
{
    OWNED_FD name = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fstat(name, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    if (status.st_uid && status.st_uid != owner) {
        errno = EPERM;
        return -1;
    }
    return file_open("/proc/self/fd/%d", name);
}

static void open_original(const struct jit_process *process, enum jit_format format,
                          struct jit_files *files)
{
    const struct jit_origin *origin = &process->origin;
    int32_t inner_pid = origin->inner_pid ?: process->pid;
    uid_t owner = jit_origin_owner(origin, process->pid);
    bool is_running = jit_origin_is_running(origin, process->pid);
    g_autofree char *path = jit_process_path(process, format, inner_pid);
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", process->pid, path);
    errno = 0;
    OWNED_FD fd = is_running ? jit_file_open(inside, owner) : -1;
    // Each pid namespace has its own numbers, so only a dump's path means the same out here.
    if (fd < 0 && (inner_pid == process->pid || format == JIT_DUMP))
        fd = jit_file_open(path, owner);
    if (fd < 0) {
        if (errno == EPERM)
            files->verdict = JIT_FOREIGN;
        return;
    }
    if (!jit_origin_may_have_written(origin, process->end_time, fd)) {
        files->verdict = JIT_REFUSED;
        return;
    }
    if (origin->started_at && !process->end_time && !is_running)
        files->verdict = JIT_UNCHECKED;
    files->original = fd_steal(&fd);
}

struct jit_files jit_process_open(const struct jit_process *process, enum jit_format format,
                                  const char *symfs)
{
    struct jit_files files = {cache_open(symfs, &process->key, jit_format_part(format)), -1,
                              JIT_TRUSTED};
    g_autofree char *path = jit_process_path(process, format, process->pid);
    if (!path || (process->end_time && file_size(files.kept) > 0))
        return files;
    if (symfs)
        files.original = file_open("%s%s", symfs, path);
    else
        open_original(process, format, &files);
    // A dump only grows, and may be large.
    if (format == JIT_DUMP && file_size(files.original) <= file_size(files.kept)) {
        fd_cleanup(&files.original);
        files.original = -1;
    }
    return files;
}

void jit_files_close(struct jit_files *files)
{
    fd_cleanup(&files->kept);
    fd_cleanup(&files->original);
}
