// SPDX-License-Identifier: GPL-3.0-or-later
#include "record/rewrite.h"

#include "base/bytes.h"

// Flags of perf_event_attr that are newer than our headers may be.
enum {
    DEFER_CALLCHAIN_BIT = 38,
    DEFER_OUTPUT_BIT = 39,
};

bool rewrite_applies(const struct perf_event_attr *attr)
{
    return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ||
           attr_has_lbr_call_stack(attr);
}

static void forget_deferral(struct perf_event_attr *attr)
{
    uint8_t *place = (uint8_t *)attr + offsetof(struct perf_event_attr, read_format) + 8;
    uint64_t flags;
    memcpy(&flags, place, sizeof flags);
    flags &= ~(UINT64_C(1) << DEFER_CALLCHAIN_BIT | UINT64_C(1) << DEFER_OUTPUT_BIT);
    memcpy(place, &flags, sizeof flags);
}

// Other registers of the interrupt were not recorded for unwinding, and stay.
static bool has_only_link_register(const struct perf_event_attr *attr)
{
    return attr->sample_regs_intr == ARM64_LINK_REGISTER_MASK;
}

void rewrite_attr(struct perf_event_attr *attr)
{
    attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->sample_regs_user = attr->sample_stack_user = 0;
    if (has_only_link_register(attr)) {
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_INTR;
        attr->sample_regs_intr = 0;
    }
    // perf would prefer those calls to the chain.
    if (attr_has_lbr_call_stack(attr)) {
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = 0;
    }
    attr->exclude_callchain_user = false;
    forget_deferral(attr);
}

struct chain rewrite_sample(struct rewriter *rewriter, const struct unwound *unwound,
                            GByteArray *records)
{
    const struct record *record = unwound->record;
    const struct sample *sample = &unwound->sample;
    size_t before = sample->callchain_offset;
    size_t kept_end = attr_has_lbr_call_stack(&record->event->attr) ? sample->branches_offset
                                                                    : sample->registers_offset;
    size_t between = kept_end - sample->raw_offset;
    size_t after = record->size - cursor_left(&sample->trailer) - sample->after_stack_offset;

    rewriter->field = g_byte_array_set_size(rewriter->field ?: g_byte_array_new(), 0);
    rewriter->trailer = g_byte_array_set_size(rewriter->trailer ?: g_byte_array_new(), 0);
    struct chain kept = chain_store(&unwound->chain, UINT16_MAX - before - between - after,
                                    rewriter->field, rewriter->trailer);
    if (before + between + after + rewriter->field->len + rewriter->trailer->len > UINT16_MAX)
        return kept; // only a damaged sample leaves no room for even an empty chain

    size_t start = records->len;
    bytes_put(records, record->bytes, before);
    bytes_put(records, rewriter->field->data, rewriter->field->len);
    bytes_put(records, record->bytes + sample->raw_offset, between);
    const uint8_t *late = record->bytes + sample->after_stack_offset;
    struct cursor dropped = has_only_link_register(&record->event->attr)
                                ? sample_interrupt_registers(record, sample)
                                : cursor_over(late, 0);
    bytes_put(records, late, dropped.at - late);
    bytes_put(records, dropped.end, late + after - dropped.end);
    bytes_put(records, rewriter->trailer->data, rewriter->trailer->len);
    record_end(records, start);
    return kept;
}

void rewriter_clear(struct rewriter *rewriter)
{
    g_clear_pointer(&rewriter->field, g_byte_array_unref);
    g_clear_pointer(&rewriter->trailer, g_byte_array_unref);
}
