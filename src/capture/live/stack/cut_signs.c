// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/cut_signs.h"

#include "base/procfs.h"
#include "capture/live/stack/read_plan.h"
#include "capture/registers.h"

#include <gelf.h>

enum {
    HEADER_BYTES = 2 << 10,     // at a file's start, which hold its program headers
    DESCRIPTOR_BYTES = 8 << 10, // of the C library's own, beside the files' storage
};

static struct stack_extent *extent_of(struct cut_signs *signs, const struct sample *sample)
{
    struct stack_extent *extent = &signs->by_tid[(uint32_t)sample->tid % CUT_SIGN_SLOTS];
    if (extent->tid != sample->tid)
        *extent = (struct stack_extent){.tid = sample->tid};
    return extent;
}

bool cut_signs_note(struct cut_signs *signs, const struct sample *sample)
{
    uint64_t sp = user_register(sample->registers, SP_POSITION);
    struct stack_extent *extent = extent_of(signs, sample);
    if (sp > extent->highest_sp || extent->highest_sp - sp > READ_BYTES_MAX)
        extent->highest_sp = sp;
    return sample_has_full_copy(sample) || sp + cursor_left(&sample->stack) < extent->highest_sp;
}

static uint64_t tls_bytes_of_file(struct thread_memory *memory, uint64_t start)
{
    _Alignas(GElf_Ehdr) char header[HEADER_BYTES];
    if (!thread_memory_read(memory, start, header, sizeof header))
        return 0;
    Elf *elf = elf_memory(header, sizeof header);
    uint64_t bytes = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_TLS)
            bytes = MIN(segment.p_memsz, READ_BYTES_MAX);
    elf_end(elf);
    return bytes;
}

// At most. Only files with code are looked at, since their headers are resident already.
static uint64_t tls_bytes_of_process(struct thread_memory *memory)
{
    CLEANUP(proc_maps_clear) proc_maps maps = {0};
    proc_maps_read(memory->pid, memory->tid, &maps);
    uint64_t bytes = DESCRIPTOR_BYTES;
    const struct proc_mapping *first = NULL;
    VEC_FOREACH(mapping, &maps) {
        if (mapping->inode && !mapping->offset)
            first = mapping;
        if (first && mapping->is_executable && mapping->inode == first->inode) {
            bytes += tls_bytes_of_file(memory, first->start);
            first = NULL;
        }
    }
    return bytes;
}

bool cut_signs_find(struct cut_signs *signs, const struct sample *sample,
                    struct thread_memory *memory)
{
    uint64_t sp = user_register(sample->registers, SP_POSITION);
    uint64_t copy_end = sp + cursor_left(&sample->stack);
    struct area area = thread_memory_area(memory, sp);
    struct stack_extent *extent = extent_of(signs, sample);
    if (extent->highest_sp >= area.end) // that was another stack
        extent->highest_sp = sp;
    if (!area.is_one_stack || copy_end >= area.end)
        return false;
    if (copy_end < extent->highest_sp)
        return true;
    if (!sample_has_full_copy(sample))
        return false;
    if (!extent->knows_tls && sample->tid != sample->pid) // the first thread's lies elsewhere
        extent->tls_bytes = tls_bytes_of_process(memory);
    extent->knows_tls = true;
    return area.end - copy_end > extent->tls_bytes;
}
