// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/thread_memory.h"

#include "base/descriptors.h"
#include "base/procfs.h"
#include "capture/access.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

enum {
    GUARD_BYTES_MAX = 1 << 20,
    SURVEY_REST = 50, // times as long as a survey took
    PAGES_AT_ONCE = 512,
};

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)

void thread_memory_clear(struct thread_memory *memory)
{
    fd_cleanup(&memory->pagemap_fd);
    vec_free(&memory->areas);
    *memory = thread_memory_of(memory->pid, memory->tid);
}

static void add_area(struct thread_memory *memory, const struct proc_mapping *mapping,
                     const struct proc_mapping *below)
{
    if (!mapping->is_readable || !mapping->is_writable || mapping->is_shared)
        return;
    struct area area = {mapping->start, mapping->end, false};
    if (below && g_str_equal(mapping->path, "[stack]")) // which may grow
        area = (struct area){below->end, mapping->end, true};
    else if (below && !below->is_readable && !below->inode && below->end == mapping->start)
        area.is_one_stack = below->end - below->start <= GUARD_BYTES_MAX;
    vec_push(&memory->areas, area);
}

// The descriptor stands for one address space, and exec makes another.
static void open_pagemap(struct thread_memory *memory)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/pagemap", memory->pid, memory->tid);
    fd_cleanup(&memory->pagemap_fd);
    OWNED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    memory->is_refused = fd < 0 && (errno == EACCES || errno == EPERM);
    memory->pagemap_fd = fd >= 0 && descriptor_is_spare(fd) ? fd_steal(&fd) : -1;
}

void thread_memory_survey(struct thread_memory *memory)
{
    uint64_t start = capture_clock_now();
    if (memory->is_refused || start < memory->next_survey)
        return;
    open_pagemap(memory);
    CLEANUP(proc_maps_clear) proc_maps maps = {0};
    // Once a thread has ended, its files may belong to root. That is no refusal.
    if (proc_maps_read(memory->pid, memory->tid, &maps) != EACCES && !maps.count)
        memory->is_refused = false;
    memory->areas.count = 0;
    VEC_FOREACH(mapping, &maps)
        add_area(memory, mapping, mapping == maps.items ? NULL : mapping - 1);
    // Yama allows all of the above, and refuses only this.
    thread_memory_read(memory, 0, &(uint8_t){0}, 1);
    uint64_t end = capture_clock_now();
    memory->next_survey = end + SURVEY_REST * (end - start);
}

static int compare_to_area(const void *key, const void *item)
{
    const struct area *area = item;
    return *(const uint64_t *)key < area->start ? -1 : *(const uint64_t *)key >= area->end;
}

static const struct area *find_area(const struct thread_memory *memory, uint64_t address)
{
    return memory->areas.count ? bsearch(&address, memory->areas.items, memory->areas.count,
                                         sizeof(struct area), compare_to_area)
                               : NULL;
}

struct area thread_memory_area(struct thread_memory *memory, uint64_t address)
{
    if (!find_area(memory, address))
        thread_memory_survey(memory);
    const struct area *area = find_area(memory, address);
    return area ? *area : (struct area){0};
}

bool thread_memory_read(struct thread_memory *memory, uint64_t address, void *bytes, size_t size)
{
    if (memory->is_refused)
        return false;
    struct iovec to = {bytes, size}, from = {(void *)(uintptr_t)address, size};
    ssize_t copied = process_vm_readv(memory->tid, &to, 1, &from, 1, 0);
    memory->is_refused = copied < 0 && (errno == EPERM || errno == ENOSYS);
    return copied == (ssize_t)size;
}

bool thread_memory_visit_resident(struct thread_memory *memory, uint64_t start, uint64_t end,
                                  run_visitor *visit, void *context)
{
    const uint64_t page_size = getpagesize(), end_page = (end + page_size - 1) / page_size;
    uint64_t entries[PAGES_AT_ONCE], run_start = start;
    for (uint64_t page = start / page_size; page < end_page;) {
        size_t count = MIN(end_page - page, PAGES_AT_ONCE), size = count * sizeof *entries;
        if (pread(memory->pagemap_fd, entries, size, page * sizeof *entries) != (ssize_t)size)
            return false;
        for (size_t i = 0; i < count; i++, page++) {
            if (entries[i] & PAGEMAP_PRESENT)
                continue;
            if (run_start < page * page_size && !visit(context, run_start, page * page_size, true))
                return false;
            run_start = (page + 1) * page_size;
        }
    }
    return run_start >= end || visit(context, run_start, end, false);
}

// The bytes are of no use: by now the thread may have been there.
void thread_memory_touch(struct thread_memory *memory, uint64_t start, uint64_t end)
{
    const uint64_t page_size = getpagesize();
    for (uint64_t page = start - start % page_size; page < end; page += page_size)
        thread_memory_read(memory, page, &(uint8_t){0}, 1);
}
