// SPDX-License-Identifier: GPL-3.0-or-later
// Where a file is cached in small pages, faulting them in and unmapping them takes as long as all
// else that the reading thread does. So a helper works one window ahead of it, and behind it.
#include "perfdata/windows.h"

#include "base/parallel.h"
#include "base/vec.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    STRIDE = 16 << 20,       // a multiple of a huge page, which the kernel can then map whole
    OVERLAP = 64 << 10,      // for a record that starts at the very end
    FAULT_AROUND = 64 << 10, // what the kernel maps at one fault
    RESIDENT_WINDOWS = 8,
};

struct window {
    struct block block;
    struct windows *owner;
    uint64_t start;
    uint8_t *bytes;
    size_t size;
    bool is_resident;
    GList link;
};

struct chores {
    GSList *to_unmap;
    struct window *to_touch; // or NULL
};

struct windows {
    int fd;
    uint64_t file_size, next_start;
    bool has_helper;
    long faults;     // of the process, when the last window was mapped
    GQueue resident; // oldest first
    GSList *released;
    struct background helper;
    struct chores chores; // the helper's
};

struct windows *windows_new(int fd, uint64_t file_size, bool has_helper)
{
    struct windows windows = {
        .fd = fd, .file_size = file_size, .next_start = STRIDE, .has_helper = has_helper};
    return g_memdup2(&windows, sizeof windows);
}

static void unmap(void *item)
{
    struct window *window = item;
    munmap(window->bytes, window->size);
    g_free(window);
}

static void *do_chores(void *argument)
{
    struct chores *chores = argument;
    const struct window *window = chores->to_touch;
    for (size_t offset = 0; window && offset < window->size; offset += FAULT_AROUND)
        (void)*(volatile uint8_t *)&window->bytes[offset];
    g_slist_free_full(g_steal_pointer(&chores->to_unmap), unmap);
    return NULL;
}

void windows_free(struct windows *windows)
{
    background_finish(&windows->helper);
    g_clear_pointer(&windows->chores.to_touch, unmap);
    g_slist_free_full(windows->released, unmap);
    g_free(windows);
}

static void release(struct block *block)
{
    struct window *window = (struct window *)block;
    struct windows *windows = window->owner;
    if (window->is_resident)
        g_queue_unlink(&windows->resident, &window->link);
    if (windows->chores.to_touch)
        windows->released = g_slist_prepend(windows->released, window);
    else
        unmap(window);
}

static struct window *map(struct windows *windows, uint64_t start)
{
    size_t size = MIN(windows->file_size - start, STRIDE + OVERLAP);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, windows->fd, (off_t)start);
    if (bytes == MAP_FAILED)
        return NULL;
    madvise(bytes, size, MADV_HUGEPAGE); // for what is not cached yet
    struct window window = {.block = {.references = 1, .destroy = release},
                            .owner = windows,
                            .start = start,
                            .bytes = bytes,
                            .size = size};
    return g_memdup2(&window, sizeof window);
}

// Records may wait long for their turn. Their pages need not count against us meanwhile.
static void make_resident(struct windows *windows, struct window *window)
{
    if (windows->resident.length == RESIDENT_WINDOWS) {
        struct window *oldest = g_queue_pop_head_link(&windows->resident)->data;
        oldest->is_resident = false;
        madvise(oldest->bytes, oldest->size, MADV_DONTNEED);
    }
    window->is_resident = true;
    window->link.data = window;
    g_queue_push_tail_link(&windows->resident, &window->link);
}

// With large pages, the helper costs more than it saves.
static bool had_small_pages(struct windows *windows)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    long before = windows->faults;
    windows->faults = usage.ru_minflt;
    return windows->faults - before > STRIDE / FAULT_AROUND / 2;
}

struct error *windows_map(struct windows *windows, uint64_t offset, struct cursor *bytes,
                          struct block **block)
{
    uint64_t start = offset - offset % STRIDE;
    background_finish(&windows->helper);
    struct window *window = g_steal_pointer(&windows->chores.to_touch);
    if (window && window->start != start)
        g_clear_pointer(&window, unmap);
    if (!window && !(window = map(windows, start)))
        return error_from_errno(errno, "cannot map it");
    make_resident(windows, window);
    *bytes = cursor_over(window->bytes, window->size);
    cursor_take(bytes, offset - start);
    *block = &window->block;

    bool is_in_sequence = start == windows->next_start;
    windows->next_start = start + STRIDE;
    if (windows->has_helper && is_in_sequence && had_small_pages(windows) &&
        windows->next_start < windows->file_size) {
        windows->chores =
            (struct chores){g_steal_pointer(&windows->released), map(windows, windows->next_start)};
        background_start(&windows->helper, do_chores, &windows->chores);
    }
    g_slist_free_full(g_steal_pointer(&windows->released), unmap);
    return NULL;
}
