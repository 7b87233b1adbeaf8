// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/jit_processes.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "perfdata/note.h"
#include "perfdata/sideband.h"

#include <fcntl.h>
#include <sys/stat.h>

struct jit_processes {
    VEC(struct jit_process *) all;
    GHashTable *by_pid;
};

struct jit_note {
    int32_t pid;
    uint32_t key[BUILD_ID_MAX / 4];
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

static void observe_mapping(struct jit_processes *processes, const struct mmap_record *mmap)
{
    const char *name = strrchr(mmap->path, '/');
    if (!name || !g_str_has_prefix(name, "/jit-") || !g_str_has_suffix(name, ".dump"))
        return;
    struct jit_process *process = jit_processes_get(processes, mmap->pid);
    g_free(process->dump_path);
    process->dump_path = g_strdup(mmap->path);
}

static void observe_note(struct jit_processes *processes, struct cursor payload)
{
    struct jit_note note;
    cursor_copy(&payload, &note, sizeof note);
    if (!payload.failed)
        jit_processes_get(processes, note.pid)->key = build_id_from(note.key, sizeof note.key);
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
    } else if (record->type == PERF_RECORD_COMM) {
        if (comm_record_parse(record, &comm) && comm.is_exec)
            start(processes, comm.pid, NULL);
    } else if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
        if (mmap_record_parse(record, &mmap))
            observe_mapping(processes, &mmap);
    } else if (note_parse(record, &note) && note.kind == NOTE_JIT) {
        observe_note(processes, note.payload);
    }
}

void jit_process_append_note(struct jit_process *process, uint64_t time, GByteArray *notes)
{
    struct jit_note note = {.pid = process->pid};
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
    if (fstat(name, &status) != 0 || !S_ISREG(status.st_mode) ||
        (owner && status.st_uid && status.st_uid != owner))
        return -1;
    return file_open("/proc/self/fd/%d", name);
}

int jit_process_open(const struct jit_process *process, enum jit_format format, const char *symfs)
{
    int fd = cache_open(symfs, &process->key, jit_format_part(format));
    g_autofree char *path = jit_process_path(process, format, process->pid);
    if (fd >= 0 || !path)
        return fd;
    return symfs ? file_open("%s%s", symfs, path) : jit_file_open(path, geteuid());
}
