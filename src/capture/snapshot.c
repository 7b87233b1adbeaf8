// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/snapshot.h"

#include "capture/identity.h"
#include "perfdata/bytes.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static size_t begin_record(GByteArray *records, uint32_t type, uint16_t misc,
                           struct thread_ids thread)
{
    size_t start = bytes_begin_record(records, type, misc);
    bytes_put(records, &thread, sizeof thread);
    return start;
}

static void end_record(GByteArray *records, size_t start, const char *name, uint64_t event_id)
{
    bytes_put(records, name, strnlen(name, PATH_MAX - 1));
    bytes_put(records, "", 1);
    bytes_pad(records, start);
    bytes_put(records, &(struct identity){.id = event_id}, sizeof(struct identity));
    bytes_end_record(records, start);
}

static void put_name(struct thread_ids thread, uint64_t event_id, GByteArray *records)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/comm", thread.pid, thread.tid);
    g_autofree char *name = NULL;
    gsize size;
    if (g_file_get_contents(path, &name, &size, NULL) && size) {
        name[size - 1] = '\0';
        end_record(records, begin_record(records, PERF_RECORD_COMM, 0, thread), name, event_id);
    }
}

static void put_mapping(const char *line, int32_t pid, uint64_t event_id, GByteArray *records)
{
    struct {
        uint64_t start, size, offset;
        uint32_t major, minor;
        uint64_t inode, generation;
        uint32_t protection, flags;
    } map = {0};
    char mode[5];
    uint64_t end;
    int path_at = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &map.start,
               &end, mode, &map.offset, &map.major, &map.minor, &map.inode, &path_at) != 7 ||
        mode[2] != 'x')
        return;
    map.size = end - map.start;
    map.protection =
        PROT_EXEC | (mode[0] == 'r' ? PROT_READ : 0) | (mode[1] == 'w' ? PROT_WRITE : 0);
    map.flags = mode[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    g_autoptr(GString) path = g_string_new(line[path_at] ? line + path_at : "//anon");
    g_string_replace(path, "\n", "", 0);
    g_string_replace(path, "\\012", "\n", 0);
    size_t start = begin_record(records, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER,
                                (struct thread_ids){pid, pid});
    bytes_put(records, &map, sizeof map);
    end_record(records, start, path->str, event_id);
}

// False if this thread has none to show, as when it has ended before the others.
static bool put_mappings(struct thread_ids thread, uint64_t event_id, GByteArray *records)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/maps", thread.pid, thread.tid);
    g_autoptr(FILE) maps = fopen(path, "re");
    g_autofree char *line = NULL;
    size_t capacity = 0, before = records->len;
    while (maps && getline(&line, &capacity, maps) > 0)
        put_mapping(line, thread.pid, event_id, records);
    return records->len > before;
}

void snapshot_threads(const thread_list *threads, uint64_t event_id, GByteArray *records)
{
    int32_t mapped = 0;
    VEC_FOREACH(thread, threads) {
        put_name(*thread, event_id, records);
        if (thread->pid != mapped && put_mappings(*thread, event_id, records))
            mapped = thread->pid;
    }
}

void snapshot_all_threads(uint64_t event_id, GByteArray *records)
{
    OWNED_NUMBERS pids = {0};
    CLEANUP(vec_cleanup) thread_list threads = {0};
    numbers_from_folder("/proc", &pids);
    VEC_FOREACH(pid, &pids)
        threads_of_process(*pid, &threads);
    snapshot_threads(&threads, event_id, records);
}

static void put_kernel_mapping(const char *name, const struct kernel_image *image, uint64_t offset,
                               uint64_t event_id, GByteArray *records)
{
    size_t start = begin_record(records, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL,
                                (struct thread_ids){-1, 0});
    uint64_t fields[] = {image->start, image->end - image->start, offset};
    bytes_put(records, fields, sizeof fields);
    end_record(records, start, name, event_id);
}

void snapshot_kernel(const struct kernel_layout *layout, uint64_t event_id, GByteArray *records)
{
    g_autofree char *kernel_name = g_strconcat(KERNEL_FILE_NAME, layout->marker, NULL);
    put_kernel_mapping(kernel_name, layout->kernel, layout->kernel->start, event_id, records);
    for (guint i = 0; i < layout->modules->len; i++) {
        const struct kernel_image *module = layout->modules->pdata[i];
        g_autofree char *name = g_strdup_printf("[%s]", module->module);
        put_kernel_mapping(name, module, 0, event_id, records);
    }
}
