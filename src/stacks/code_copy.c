// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/code_copy.h"

#include "base/idmap.h"
#include "perfdata/trim.h"
#include "stacks/jit_quirks.h"

enum {
    TRAILER_MAGIC = 'U' | 'N' << 8 | 'S' << 16 | 'C' << 24,
    MEMORIES = 4096,
};

struct trailer {
    uint32_t magic;
    uint8_t quirks, size;
    uint8_t code[58];
};

struct memory {
    uint64_t process; // its serial
    uint64_t address;
    struct trailer trailer;
};

struct code_copier {
    struct register_layout layout;
    struct memory memories[MEMORIES]; // for the last samples of a process that has ended
};

struct copied_record {
    struct block block;
    uint8_t bytes[];
};

struct code_copier *code_copier_new(enum cpu_family family)
{
    struct code_copier *copier = g_new0(struct code_copier, 1);
    copier->layout.family = family;
    return copier;
}

void code_copier_free(struct code_copier *copier)
{
    g_free(copier);
}

static struct trailer read_code(struct code_copier *copier, const struct task *task,
                                uint64_t address)
{
    struct memory fresh = {.process = task->process->serial, .address = address};
    struct memory *kept = &copier->memories[hash_pair(fresh.process, address) % MEMORIES];
    ssize_t size = task_read(task, address, fresh.trailer.code, sizeof fresh.trailer.code);
    if (size > 0) {
        fresh.trailer.size = size;
        *kept = fresh;
    }
    return kept->process == fresh.process && kept->address == address ? kept->trailer
                                                                      : (struct trailer){0};
}

static struct trailer inspect(struct code_copier *copier, const struct task *task, uint64_t address)
{
    const struct mapping *mapping = space_find(task->space, address);
    bool is_generated = mapping && mapping_is_generated(mapping);
    if (is_generated)
        jit_quirks_note_sample(task, address);
    uint8_t quirks = jit_quirks_of(task);
    struct trailer trailer = {0};
    if (is_generated && !(quirks & QUIRK_UNREADABLE))
        trailer = read_code(copier, task, address);
    trailer.magic = TRAILER_MAGIC;
    trailer.quirks = quirks & (QUIRK_OMITS_FP | QUIRK_ONLY_TRAMPOLINES);
    return trailer;
}

void code_copier_note_mapping(struct code_copier *copier, const struct task *task, uint64_t start)
{
    if (copier->layout.family == CPU_X86)
        jit_quirks_note_mapping(task, start);
}

static void free_block(struct block *block)
{
    g_free(block);
}

void code_copier_add(struct code_copier *copier, const struct task *task, struct record *record)
{
    struct sample sample;
    struct unspool_sample state;
    if (copier->layout.family != CPU_X86 || !record->event || !sample_parse(record, &sample) ||
        !sample.register_abi || !cursor_left(&sample.stack) ||
        user_state_read(&copier->layout, record, &sample, &state) != UNSPOOL_STOP_ROOT)
        return;
    struct trailer trailer = inspect(copier, task, state.ip);
    if (!trailer.size && !trailer.quirks)
        return;

    size_t limit = UINT16_MAX - sizeof trailer;
    uint16_t size = sample_trimmed_size(record, &sample, limit);
    struct copied_record *copy = g_malloc(sizeof *copy + size + sizeof trailer);
    copy->block = (struct block){.references = 1, .destroy = free_block};
    sample_trim(record, &sample, limit, copy->bytes);
    memcpy(copy->bytes + size, &trailer, sizeof trailer);
    size += sizeof trailer;
    memcpy(copy->bytes + offsetof(struct perf_event_header, size), &size, sizeof size);
    block_release(record->block);
    record->block = &copy->block;
    record->bytes = copy->bytes;
    record->size = size;
}

void code_copy_load(const struct sample *sample, struct unspool_sample *state)
{
    struct cursor trailer = sample->trailer;
    if (cursor_u32(&trailer) != TRAILER_MAGIC)
        return;
    uint8_t quirks = cursor_u8(&trailer);
    state->generated_code_omits_fp = quirks & QUIRK_OMITS_FP;
    state->generated_code_is_trampolines = quirks & QUIRK_ONLY_TRAMPOLINES;
    struct cursor code = cursor_split(&trailer, cursor_u8(&trailer));
    state->code = code.at;
    state->code_size = cursor_left(&code);
}
