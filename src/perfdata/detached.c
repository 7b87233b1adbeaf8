// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/detached.h"

#include "base/diag.h"
#include "perfdata/sideband.h"

struct unmapped {
    char comm[16];
    bool has_exited;
};

static struct unmapped *find(const struct detached *detached, int32_t pid)
{
    return g_hash_table_lookup(detached->unmapped, GINT_TO_POINTER(pid));
}

static void take_exec(struct detached *detached, const struct comm_record *comm)
{
    if (!detached->unmapped)
        detached->unmapped = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct unmapped *process = g_new0(struct unmapped, 1);
    g_strlcpy(process->comm, comm->comm, sizeof process->comm);
    g_hash_table_insert(detached->unmapped, GINT_TO_POINTER(comm->pid), process);
}

// The events of a whole CPU get that exit too, but they stay, and see the mappings that follow.
static void take_mapping(struct detached *detached, int32_t pid)
{
    const struct unmapped *process = find(detached, pid);
    detached->count -= process && process->has_exited;
    g_hash_table_remove(detached->unmapped, GINT_TO_POINTER(pid));
}

static bool take_exit(struct detached *detached, int32_t tid)
{
    struct unmapped *process = find(detached, tid);
    if (!process || process->has_exited)
        return false;
    process->has_exited = true;
    detached->count++;
    g_strlcpy(detached->example, process->comm, sizeof detached->example);
    return true;
}

bool detached_observe(struct detached *detached, const struct record *record)
{
    struct comm_record comm;
    struct mmap_record mmap;
    struct fork_record task;
    if (record->type == PERF_RECORD_COMM && comm_record_parse(record, &comm) && comm.is_exec)
        take_exec(detached, &comm);
    if (!detached->unmapped || !g_hash_table_size(detached->unmapped))
        return false;
    if (record->type == PERF_RECORD_LOST) // perhaps those very mappings
        g_hash_table_remove_all(detached->unmapped);
    else if ((record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) &&
             mmap_record_parse(record, &mmap))
        take_mapping(detached, mmap.pid);
    else if (record->type == PERF_RECORD_FORK && fork_record_parse(record, &task))
        g_hash_table_remove(detached->unmapped, GINT_TO_POINTER(task.tid));
    else if (record->type == PERF_RECORD_EXIT && fork_record_parse(record, &task))
        return take_exit(detached, task.tid);
    return false;
}

void detached_warn(const struct detached *detached)
{
    if (detached->count)
        diag_warn("the kernel stopped sampling and counting at the exec of %s%s, as it does for a "
                  "program that is set-uid, set-gid or unreadable; record a plain, readable copy, "
                  "or record as root, if need be with -a",
                  detached->example, detached->count > 1 ? " and others" : "");
}

void detached_clear(struct detached *detached)
{
    g_clear_pointer(&detached->unmapped, g_hash_table_unref);
}
