// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/code_history.h"

#include "base/idmap.h"

struct process_code {
    uint64_t serial; // of the process that has the pid
    const struct space *space;
};

struct code_history {
    struct space_pool *pool; // NULL until the first note
    struct idmap by_pid;
    VEC(struct process_code) processes;
    GPtrArray *versions;
};

struct stored_version {
    struct code_version version;
    uint8_t bytes[];
};

static struct unspool_code code_of_note(const struct code_note *note)
{
    struct cursor bytes = note->bytes;
    uint64_t id = hash_pair(note->address, cursor_left(&bytes));
    while (cursor_left(&bytes))
        id = hash_pair(id, cursor_left(&bytes) < 8 ? cursor_u8(&bytes) : cursor_u64(&bytes));
    return (struct unspool_code){note->address, note->bytes.at, cursor_left(&note->bytes),
                                 .id = id | 2};
}

struct code_version code_version_after(const struct code_version *old, const struct code_note *note)
{
    struct code_version version = {code_of_note(note), old->code, note->doubtful_until,
                                   old->code.size ? note->contested_until : 0};
    if (version.code.id == old->code.id)
        version.rival = old->rival;
    return version;
}

struct code_history *code_history_new(void)
{
    struct code_history history = {.versions = g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&history, sizeof history);
}

void code_history_free(struct code_history *history)
{
    g_clear_pointer(&history->pool, space_pool_free);
    idmap_clear(&history->by_pid);
    vec_free(&history->processes);
    g_ptr_array_unref(history->versions);
    g_free(history);
}

static struct process_code *code_of_pid(struct code_history *history, int32_t pid)
{
    uint32_t index = idmap_intern(&history->by_pid, (uint32_t)pid, 0, history->processes.count);
    vec_extend_to(&history->processes, index + 1);
    return &history->processes.items[index];
}

static void add_code(struct code_history *history, struct code_note note)
{
    size_t size = cursor_left(&note.bytes);
    struct stored_version *stored = g_malloc(sizeof *stored + size);
    g_ptr_array_add(history->versions, stored);
    note.bytes = cursor_over(memcpy(stored->bytes, note.bytes.at, size), size);

    struct process_code *process = code_of_pid(history, note.pid);
    const struct mapping *old = space_find(process->space, note.address);
    stored->version =
        code_version_after(old ? old->contents : &(const struct code_version){0}, &note);
    history->pool = history->pool ?: space_pool_new();
    const struct mapping place = {note.address, note.address + size, .contents = &stored->version};
    process->space = space_overwrite(history->pool, process->space, &place);
}

void code_history_apply(struct code_history *history, const struct record *record,
                        const struct task *task)
{
    struct code_note note;
    if (record->type == RECORD_NOTE && code_note_parse(record, &note)) {
        add_code(history, note);
    } else if (task->process &&
               (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_COMM)) {
        struct process_code *process = code_of_pid(history, task->process->pid);
        if (process->serial != task->process->serial)
            *process = (struct process_code){.serial = task->process->serial};
    }
}

const struct space *code_history_now(const struct code_history *history, int32_t pid)
{
    uint32_t index = history->pool ? idmap_find(&history->by_pid, (uint32_t)pid, 0) : NO_ID;
    return index == NO_ID ? NULL : history->processes.items[index].space;
}
