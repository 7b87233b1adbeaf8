// SPDX-License-Identifier: GPL-3.0-or-later
#include "perfdata/sideband.h"

#include <sys/mman.h>

static void parse_file_identity(struct cursor *body, uint16_t misc, struct mmap_record *mmap)
{
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint32_t word = cursor_u32(body);
        uint8_t size = (uint8_t)word;
        mmap->variant = word >> 8;
        const uint8_t *bytes = cursor_take(body, BUILD_ID_MAX);
        mmap->build_id = build_id_from(bytes, bytes ? size : 0);
    } else {
        mmap->major = cursor_u32(body);
        mmap->minor = cursor_u32(body);
        mmap->inode = cursor_u64(body);
        mmap->generation = cursor_u64(body);
    }
}

bool mmap_record_parse(const struct record *record, struct mmap_record *mmap)
{
    struct cursor body = record_body(record);
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    *mmap = (struct mmap_record){
        .is_kernel = mode == PERF_RECORD_MISC_KERNEL || mode == PERF_RECORD_MISC_GUEST_KERNEL,
        .is_executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA),
        .is_writable = true,
    };
    mmap->pid = (int32_t)cursor_u32(&body);
    mmap->tid = (int32_t)cursor_u32(&body);
    mmap->start = cursor_u64(&body);
    mmap->size = cursor_u64(&body);
    mmap->offset = cursor_u64(&body);
    if (record->type == PERF_RECORD_MMAP2) {
        parse_file_identity(&body, record->misc, mmap);
        uint32_t protection = cursor_u32(&body), flags = cursor_u32(&body);
        mmap->is_writable = protection & PROT_WRITE || !flags; // old kernels leave both zero
    }
    mmap->path = cursor_string(&body);
    return !body.failed;
}

void mmap_record_set_generation(struct record *record, uint64_t generation)
{
    enum {
        OFFSET = 56
    };
    memcpy((uint8_t *)record->bytes + OFFSET, &generation, sizeof generation);
}

void mmap_record_set_variant(struct record *record, uint32_t variant)
{
    enum {
        OFFSET = 41
    };
    memcpy((uint8_t *)record->bytes + OFFSET, &variant, 3);
}

bool comm_record_parse(const struct record *record, struct comm_record *comm)
{
    struct cursor body = record_body(record);
    comm->pid = (int32_t)cursor_u32(&body);
    comm->tid = (int32_t)cursor_u32(&body);
    comm->is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    comm->comm = cursor_string(&body);
    return !body.failed;
}

bool fork_record_parse(const struct record *record, struct fork_record *fork)
{
    struct cursor body = record_body(record);
    fork->pid = (int32_t)cursor_u32(&body);
    fork->parent_pid = (int32_t)cursor_u32(&body);
    fork->tid = (int32_t)cursor_u32(&body);
    fork->parent_tid = (int32_t)cursor_u32(&body);
    fork->time = cursor_u64(&body);
    return !body.failed;
}

bool ksymbol_record_parse(const struct record *record, struct ksymbol_record *ksymbol)
{
    struct cursor body = record_body(record);
    ksymbol->start = cursor_u64(&body);
    ksymbol->end = ksymbol->start + cursor_u32(&body);
    ksymbol->is_bpf = cursor_u16(&body) == PERF_RECORD_KSYMBOL_TYPE_BPF;
    ksymbol->is_removal = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    ksymbol->name = cursor_string(&body);
    return !body.failed;
}

static uint64_t lost_record_count(const struct record *record)
{
    struct cursor body = record_body(record);
    if (record->type == PERF_RECORD_LOST)
        cursor_u64(&body);
    return cursor_u64(&body);
}

void losses_observe(struct losses *losses, const struct record *record)
{
    if (record->type == PERF_RECORD_LOST)
        losses->in_rings += lost_record_count(record);
    else if (record->type == PERF_RECORD_LOST_SAMPLES)
        losses->by_event += lost_record_count(record);
    else if (record->type == PERF_RECORD_THROTTLE)
        losses->throttles++;
}

void ring_losses_observe(struct losses *losses, const struct record *record)
{
    enum {
        MISC_LOST_SAMPLES_BPF = 1 << 15
    };
    if (record->type != PERF_RECORD_LOST_SAMPLES ||
        (!record->time && !(record->misc & MISC_LOST_SAMPLES_BPF)))
        losses_observe(losses, record);
}

// perf ends a recording by telling the rings' losses again, event by event.
uint64_t losses_samples(const struct losses *losses)
{
    return MAX(losses->in_rings, losses->by_event);
}
