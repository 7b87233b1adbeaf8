// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/moved_text.h"

#include "binaries/elf_file.h"
#include "capture/live/probe.h"
#include "process/mapped_file.h"

enum {
    PIECE = 64 << 10
};

// Zeros alone would show nothing: a JIT compiler's fresh memory has them too.
static bool has_same_code(const struct probe *probe, int fd, uint64_t address, uint64_t offset,
                          uint64_t size)
{
    g_autofree uint8_t *ours = g_malloc((size_t)2 * PIECE);
    uint8_t *theirs = ours + PIECE;
    bool has_code = false;
    for (uint64_t done = 0; done < size; done += PIECE) {
        size_t length = MIN(size - done, PIECE);
        if (pread(fd, ours, length, offset + done) != (ssize_t)length ||
            probe_read(probe, address + done, theirs, length) != length ||
            memcmp(ours, theirs, length) != 0)
            return false;
        has_code = has_code || ours[0] || memcmp(ours, ours + 1, length - 1) != 0;
    }
    return has_code;
}

// A file of which some part is still mapped, and which so tells where its code belongs.
struct neighbour {
    struct proc_mapping map;
    int fd;
    VEC(GElf_Phdr) segments;
};

static void neighbour_clear(struct neighbour *neighbour)
{
    fd_cleanup(&neighbour->fd);
    vec_free(&neighbour->segments);
}

static void neighbour_open(struct neighbour *neighbour, int32_t pid)
{
    const char *path = neighbour->map.path;
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *program = g_file_read_link(link, NULL);
    neighbour->fd = g_strcmp0(program, path) == 0 ? file_open("%s", link)
                                                  : file_open("/proc/%d/root%s", pid, path);
    g_autoptr(Elf) elf = elf_peek(neighbour->fd);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD)
            vec_push(&neighbour->segments, segment);
    }
}

static void restore_with_bias(const struct probe *probe, const struct neighbour *file,
                              uint64_t bias, struct proc_mapping memory, proc_maps *maps)
{
    VEC_FOREACH(segment, &file->segments) {
        uint64_t base = bias + segment->p_vaddr;
        uint64_t start = MAX(base, memory.start), end = MIN(base + segment->p_filesz, memory.end);
        uint64_t offset = segment->p_offset + start - base;
        if (!(segment->p_flags & PF_X) || start >= end ||
            !has_same_code(probe, file->fd, start, offset, end - start))
            continue;
        struct proc_mapping text = file->map;
        text.start = start;
        text.end = end;
        text.offset = offset;
        text.is_executable = true;
        text.is_writable = false;
        text.path = g_strdup(text.path);
        vec_push(maps, text);
    }
}

// Two segments may share a page of the file, so a mapping may fit either.
static void restore(const struct probe *probe, const struct neighbour *file,
                    struct proc_mapping memory, proc_maps *maps)
{
    size_t count = maps->count;
    VEC_FOREACH(segment, &file->segments) {
        uint64_t offset = file->map.offset;
        if (maps->count == count && offset + getpagesize() > segment->p_offset &&
            offset < segment->p_offset + segment->p_filesz)
            restore_with_bias(probe, file,
                              file->map.start - offset + segment->p_offset - segment->p_vaddr,
                              memory, maps);
    }
}

static bool may_be_copy(const struct proc_mapping *map)
{
    return map->is_executable && path_is_transient(map->path);
}

static bool is_restored(const proc_maps *maps, size_t listed, const struct proc_mapping *memory)
{
    for (size_t i = listed; i < maps->count; i++) {
        if (maps->items[i].start < memory->end && maps->items[i].end > memory->start)
            return true;
    }
    return false;
}

// Tries each piece of memory with the nearest file below it, or with the nearest above.
static void restore_from_side(const struct probe *probe, proc_maps *maps, size_t listed,
                              bool is_from_above)
{
    CLEANUP(neighbour_clear) struct neighbour file = {.fd = -1};
    bool was_opened = false;
    for (size_t step = 0; step < listed; step++) {
        struct proc_mapping map = maps->items[is_from_above ? listed - 1 - step : step];
        if (!may_be_copy(&map) && map.inode) {
            neighbour_clear(&file);
            file = (struct neighbour){map, .fd = -1};
            was_opened = false;
        } else if (may_be_copy(&map) && file.map.inode && file.map.inode != map.inode &&
                   !is_restored(maps, listed, &map)) {
            if (!was_opened)
                neighbour_open(&file, probe->task->pid);
            was_opened = true;
            restore(probe, &file, map, maps);
        }
    }
}

size_t moved_text_restore(int32_t pid, int32_t tid, proc_maps *maps)
{
    const struct probe probe = {&(struct task){.pid = pid, .tid = tid}, &(bool){false}};
    size_t listed = maps->count;
    restore_from_side(&probe, maps, listed, false);
    restore_from_side(&probe, maps, listed, true);
    return maps->count - listed;
}
