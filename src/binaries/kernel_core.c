// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/kernel_core.h"

#include "base/guard.h"
#include "base/vec.h"
#include "binaries/elf_file.h"

enum {
    WINDOW_STEP = 4096,
    WINDOW_OVERLAP = 16, // for an instruction that crosses into the next
    WINDOW_COUNT = 128,
};

struct window {
    uint64_t address;
    size_t size;
    uint8_t bytes[WINDOW_STEP + WINDOW_OVERLAP];
};

struct kernel_core {
    struct code_reader reader;
    int fd;
    VEC(GElf_Phdr) segments;
    struct window windows[WINDOW_COUNT];
};

// The other segments map physical memory, some of which is not safe to read.
static bool may_hold_code(const GElf_Phdr *segment)
{
    return segment->p_type == PT_LOAD &&
           (segment->p_paddr == UINT64_MAX || segment->p_vaddr >= (uint64_t)INT32_MIN);
}

static void fill_window(const struct kernel_core *core, uint64_t address, struct window *window)
{
    window->address = address;
    window->size = 0;
    VEC_FOREACH(segment, &core->segments) {
        uint64_t offset = address - segment->p_vaddr;
        if (offset < segment->p_filesz) {
            ssize_t size = pread(core->fd, window->bytes,
                                 MIN(sizeof window->bytes, segment->p_filesz - offset),
                                 (off_t)(segment->p_offset + offset));
            window->size = MAX(size, 0);
            return;
        }
    }
}

static struct cursor read_code(struct code_reader *reader, uint64_t address)
{
    struct kernel_core *core = (struct kernel_core *)reader;
    struct window *window = &core->windows[address / WINDOW_STEP % WINDOW_COUNT];
    uint64_t start = address - address % WINDOW_STEP;
    if (window->address != start)
        fill_window(core, start, window);
    struct cursor bytes = cursor_over(window->bytes, window->size);
    cursor_take(&bytes, address - start);
    return bytes;
}

struct kernel_core *kernel_core_open(void)
{
    OWNED_FD fd = file_open("/proc/kcore");
    g_autoptr(Elf) elf = elf_peek(fd);
    size_t count;
    if (!elf || elf_getphdrnum(elf, &count) != 0)
        return NULL;
    struct kernel_core *core = g_new0(struct kernel_core, 1);
    core->reader.read = read_code;
    GElf_Phdr segment;
    for (size_t i = 0; i < count; i++)
        if (gelf_getphdr(elf, (int)i, &segment) && may_hold_code(&segment))
            vec_push(&core->segments, segment);
    core->fd = fd_steal(&fd);
    return core;
}

void kernel_core_free(struct kernel_core *core)
{
    close(core->fd);
    vec_free(&core->segments);
    g_free(core);
}

struct code_reader *kernel_core_reader(struct kernel_core *core)
{
    return &core->reader;
}

void kernel_core_forget(struct kernel_core *core)
{
    for (size_t i = 0; i < WINDOW_COUNT; i++)
        core->windows[i].address = core->windows[i].size = 0;
}
