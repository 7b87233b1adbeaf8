// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/snapshot.h"

#include "base/bytes.h"
#include "capture/identity.h"
#include "capture/live/moved_text.h"

#include <errno.h>
#include <sys/mman.h>

static size_t begin_record(struct snapshot *snapshot, uint32_t type, uint16_t misc,
                           struct thread_ids thread)
{
    size_t start = record_begin(snapshot->records, type, misc);
    bytes_put(snapshot->records, &thread, sizeof thread);
    return start;
}

static void end_record(struct snapshot *snapshot, size_t start, const char *name)
{
    GByteArray *records = snapshot->records;
    bytes_put(records, name, strnlen(name, PATH_MAX - 1));
    bytes_put(records, "", 1);
    bytes_pad(records, start);
    bytes_put(records, &(struct identity){.time = snapshot->time, .id = snapshot->event_id},
              sizeof(struct identity));
    record_end(records, start);
}

static void put_name(struct snapshot *snapshot, struct thread_ids thread)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/comm", thread.pid, thread.tid);
    g_autofree char *name = NULL;
    gsize size;
    if (g_file_get_contents(path, &name, &size, NULL) && size) {
        name[size - 1] = '\0';
        end_record(snapshot, begin_record(snapshot, PERF_RECORD_COMM, 0, thread), name);
    }
}

void snapshot_mapping(struct snapshot *snapshot, const struct proc_mapping *map, int32_t pid)
{
    if (!map->is_executable && !snapshot->has_all_maps && !(snapshot->has_data_maps && map->inode))
        return;
    struct {
        uint64_t start, size, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
    } fields = {
        .start = map->start,
        .size = map->end - map->start,
        .offset = map->offset,
        .major = map->major,
        .minor = map->minor,
        .inode = map->inode,
        .protection = (map->is_executable ? PROT_EXEC : 0) | (map->is_readable ? PROT_READ : 0) |
                      (map->is_writable ? PROT_WRITE : 0),
        .flags = map->is_shared ? MAP_SHARED : MAP_PRIVATE,
    };
    size_t start =
        begin_record(snapshot, PERF_RECORD_MMAP2,
                     PERF_RECORD_MISC_USER | (map->is_executable ? 0 : PERF_RECORD_MISC_MMAP_DATA),
                     (struct thread_ids){pid, pid});
    bytes_put(snapshot->records, &fields, sizeof fields);
    end_record(snapshot, start, *map->path ? map->path : "//anon");
}

// False if this thread has none to show, as when it has ended before the others.
static bool put_mappings(struct snapshot *snapshot, struct thread_ids thread)
{
    CLEANUP(proc_maps_clear) proc_maps maps = {0};
    snapshot->has_hidden_mappings |= proc_maps_read(thread.pid, thread.tid, &maps) == EACCES;
    moved_text_restore(thread.pid, thread.tid, &maps);
    VEC_FOREACH(map, &maps)
        snapshot_mapping(snapshot, map, thread.pid);
    return maps.count;
}

bool snapshot_threads(struct snapshot *snapshot, const thread_list *threads)
{
    int32_t mapped = 0;
    VEC_FOREACH(thread, threads) {
        put_name(snapshot, *thread);
        if (thread->pid != mapped && put_mappings(snapshot, *thread))
            mapped = thread->pid;
    }
    return mapped;
}

void snapshot_all_threads(struct snapshot *snapshot)
{
    OWNED_NUMBERS pids = {0};
    CLEANUP(vec_cleanup) thread_list threads = {0};
    numbers_from_folder("/proc", &pids);
    VEC_FOREACH(pid, &pids)
        threads_of_process(*pid, &threads);
    snapshot_threads(snapshot, &threads);
}

void snapshot_kernel(struct snapshot *snapshot, const struct kernel_layout *layout)
{
    const struct kernel_image *image = layout->kernel;
    g_autofree char *name = g_strconcat(KERNEL_PATH, layout->marker, NULL);
    size_t start = begin_record(snapshot, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
                                (struct thread_ids){-1, 0});
    uint64_t fields[] = {image->start, image->end - image->start, image->start};
    bytes_put(snapshot->records, fields, sizeof fields);
    end_record(snapshot, start, name);
    for (guint i = 0; i < layout->modules->len; i++)
        snapshot_module(snapshot, layout->modules->pdata[i]);
}

void snapshot_module(struct snapshot *snapshot, const struct kernel_image *module)
{
    g_autofree char *name = g_strdup_printf("[%s]", module->module);
    struct {
        uint64_t start, size, offset;
        uint32_t id_size;
        uint8_t id[BUILD_ID_MAX];
        uint32_t protection, flags;
    } fields = {module->start, module->end - module->start, .id_size = module->build_id.size};
    memcpy(fields.id, module->build_id.bytes, sizeof fields.id);
    size_t start = begin_record(snapshot, PERF_RECORD_MMAP2,
                                PERF_RECORD_MISC_KERNEL | PERF_RECORD_MISC_MMAP_BUILD_ID,
                                (struct thread_ids){-1, 0});
    bytes_put(snapshot->records, &fields, sizeof fields);
    end_record(snapshot, start, name);
}

void snapshot_module_removal(struct snapshot *snapshot, const struct kernel_image *module)
{
    struct {
        uint64_t start;
        uint32_t size;
        uint16_t type, flags;
    } fields = {module->start, module->end - module->start, PERF_RECORD_KSYMBOL_TYPE_UNKNOWN,
                PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER};
    size_t start = record_begin(snapshot->records, PERF_RECORD_KSYMBOL, 0);
    bytes_put(snapshot->records, &fields, sizeof fields);
    end_record(snapshot, start, module->module);
}
