// SPDX-License-Identifier: GPL-3.0-or-later
// One kernel stack, described in each of the four ORC formats and walked.
#include "tests/unit/unit.h"
#include "unwind/arch/x86/orc.h"
#include "unwind/arch/x86/registers.h"

#define TEXT 0xffffffff81000000
#define IRQ_STACK 0xffffc90000003fd0
#define TASK_STACK 0xffffc90000203e00

// Bits 0 to 15 after the two offsets, as each format spells them.
struct spelling {
    enum orc_format format;
    uint16_t call_sp, call_sp_saved_bp, call_bp_saved_bp, call_at_sp, call_r10;
    uint16_t registers, interrupt_frame, end, gap;
};

static const struct spelling spellings[] = {
    {ORC_FORMAT_4_14, 0x005, 0x015, 0x014, 0x009, 0x006, 0x105, 0x205, 0x400, 0x000},
    {ORC_FORMAT_6_3, 0x005, 0x015, 0x014, 0x009, 0x006, 0x505, 0x605, 0x800, 0x000},
    {ORC_FORMAT_6_4, 0x205, 0x215, 0x214, 0x209, 0x206, 0xb05, 0xc05, 0x100, 0x000},
    {ORC_FORMAT_7_1, 0x203, 0x283, 0x284, 0x209, 0x206, 0xb03, 0xc03, 0x100, 0x000},
};

// As recordings keep it: the six bytes of the file, with the format in the top byte.
static uint64_t orc_entry(enum orc_format format, int16_t sp_offset, int16_t bp_offset,
                          uint16_t bits)
{
    return (uint64_t)format << 56 | (uint64_t)bits << 32 | (uint64_t)(uint16_t)bp_offset << 16 |
           (uint16_t)sp_offset;
}

// Function n is the 256 bytes from TEXT + 256 n.
#define IN(function, offset) (TEXT + 256 * (function) + (offset))

static bool find_entry(void *context, uint64_t address, struct unspool_mapping *mapping)
{
    const uint64_t *entries = context;
    if (address - TEXT >= 256 * 8)
        return false;
    *mapping = (struct unspool_mapping){.start = address,
                                        .end = address + 1,
                                        .absence = UNSPOOL_STOP_NO_INFO,
                                        .orc_entry = entries[(address - TEXT) / 256]};
    return true;
}

static void expect_walk(uint64_t entries[8], struct unspool_sample sample, enum unspool_stop stop,
                        const uint64_t *frames, size_t count)
{
    uint64_t addresses[16];
    uint8_t methods[16];
    struct unspool_trace trace = {.addresses = addresses, .methods = methods, .capacity = 16};
    struct unspool_space space = {sizeof space, 1, find_entry, .context = entries};
    struct unspool_walker *walker = unspool_walker_new();
    sample.size = sizeof sample;
    sample.known_registers = 1 << X86_64_SP | 1 << X86_64_BP;
    sample.stack_hit_limit = true;
    for (int round = 0; round < 2; round++) { // the second is on cached rules
        assert_int_equal(unspool_walk(walker, &space, &sample, &trace), stop);
        assert_int_equal(trace.count, count);
        assert_memory_equal(addresses, frames, count * sizeof *frames);
    }
    unspool_walker_free(walker);
}

//  interrupt stack                       task stack
//  0  local             } 0, sampled     0        return into 3   (2 switched stacks here)
//  1  return into 1                      1..21    struct pt_regs, from the start of 4
//  2  local             } 1, generated   22       saved bp
//  3  saved bp  <- bp   }                23       return into 5   (4 has its CFA in r10)
//  4  return into 2                      24       saved bp  <- bp
//  5  -> task stack                      25       return into 6
//                                        26..46   struct pt_regs, from user mode
static void walks_from_an_interrupt_to_a_system_call(void **state)
{
    (void)state;
    const uint64_t irq[] = {0, IN(1, 9), 0, 0, IN(2, 9), TASK_STACK};
    const uint64_t task[47] = {
        IN(3, 9),
        [1 + 4] = TASK_STACK + 8 * 24,  // bp
        [1 + 7] = TASK_STACK + 8 * 24,  // r10
        [1 + 16] = IN(4, 0),            // ip: less one, it would be in 3
        [1 + 17] = 0x10,                // cs
        [1 + 19] = TASK_STACK + 8 * 22, // sp
        [23] = IN(5, 9),
        [25] = IN(6, 9),
        [26 + 16] = 0x401000,
        [26 + 17] = 0x33,
    };
    const uint64_t frames[] = {IN(0, 4), IN(1, 8), IN(2, 8), IN(3, 8),
                               IN(4, 0), IN(5, 8), IN(6, 8)};
    for (const struct spelling *bits = spellings; bits < spellings + 4; bits++) {
        uint64_t entries[8] = {
            orc_entry(bits->format, 16, 0, bits->call_sp),
            0,
            orc_entry(bits->format, 8, 0, bits->call_at_sp),
            orc_entry(bits->format, 0, 0, bits->registers),
            orc_entry(bits->format, 0, 0, bits->call_r10),
            orc_entry(bits->format, 16, -16, bits->call_bp_saved_bp),
            orc_entry(bits->format, 0, 0, bits->registers),
        };
        struct unspool_piece task_stack = {UNSPOOL_PIECE_STACK, TASK_STACK, task, sizeof task};
        struct unspool_sample sample = {
            .ip = IN(0, 4),
            .registers = {[X86_64_SP] = IRQ_STACK, [X86_64_BP] = IRQ_STACK + 8 * 3},
            .stack = irq,
            .stack_size = sizeof irq,
            .pieces = &task_stack,
            .piece_count = 1,
        };
        expect_walk(entries, sample, UNSPOOL_STOP_ROOT, frames, 7);
        task_stack.size = 8 * 25;
        expect_walk(entries, sample, UNSPOOL_STOP_COPY_TOO_SHORT, frames, 6);
    }
}

//  0     error code              } 0, sampled before it has saved any register
//  1..5  ip, cs, flags, sp, ss   }
//  6     saved bp                } 1
//  7     return into 2           }
//  8     saved bp  <- saved bp   } 2
//  9     return into 3, where the stack ends, or the tables do
static void tells_the_end_of_a_stack_from_a_gap(void **state)
{
    (void)state;
    const uint64_t task[] = {0,    IN(1, 0),           0x10,     0, TASK_STACK + 8 * 6,
                             0x18, TASK_STACK + 8 * 8, IN(2, 9), 0, IN(3, 9)};
    const uint64_t frames[] = {IN(0, 0), IN(1, 0), IN(2, 8), IN(3, 8)};
    struct unspool_sample sample = {.ip = IN(0, 0),
                                    .registers = {[X86_64_SP] = TASK_STACK},
                                    .stack = task,
                                    .stack_size = sizeof task};
    for (const struct spelling *bits = spellings; bits < spellings + 4; bits++) {
        uint64_t entries[8] = {
            orc_entry(bits->format, 8, 0, bits->interrupt_frame),
            orc_entry(bits->format, 16, -16, bits->call_sp_saved_bp),
            orc_entry(bits->format, 16, -16, bits->call_bp_saved_bp),
            orc_entry(bits->format, 0, 0, bits->end),
        };
        expect_walk(entries, sample, UNSPOOL_STOP_ROOT, frames, 4);
        entries[3] = orc_entry(bits->format, 0, 0, bits->gap);
        expect_walk(entries, sample, UNSPOOL_STOP_NO_INFO, frames, 4);
        entries[3] = orc_entry(bits->format, 0, 0, bits->call_sp | 0xf);
        expect_walk(entries, sample, UNSPOOL_STOP_DAMAGED_INFO, frames, 4);
        entries[3] = orc_entry(ORC_FORMAT_COUNT, 8, 0, bits->call_sp);
        expect_walk(entries, sample, UNSPOOL_STOP_DAMAGED_INFO, frames, 4);
    }
}

// Old formats give a retpoline the same entry as the end of a stack.
static void doubts_an_end_that_was_interrupted(void **state)
{
    (void)state;
    const uint64_t task[] = {IN(1, 9)}, frames[] = {IN(0, 0)};
    struct unspool_sample sample = {.ip = IN(0, 0),
                                    .registers = {[X86_64_SP] = TASK_STACK},
                                    .stack = task,
                                    .stack_size = sizeof task};
    for (const struct spelling *bits = spellings; bits < spellings + 4; bits++) {
        uint64_t entries[8] = {orc_entry(bits->format, 0, 0, bits->end)};
        bool is_old = bits->format < ORC_FORMAT_6_4;
        expect_walk(entries, sample, is_old ? UNSPOOL_STOP_NO_INFO : UNSPOOL_STOP_ROOT, frames, 1);
    }
}

static void identifies_formats(void **state)
{
    (void)state;
    static const struct {
        const char *header, *release;
        enum orc_format format;
    } cases[] = {
        {NULL, "4.13.16", ORC_FORMAT_UNKNOWN},
        {NULL, "4.14.0", ORC_FORMAT_4_14},
        {NULL, "6.2.16-generic", ORC_FORMAT_4_14},
        {NULL, "6.3.1", ORC_FORMAT_6_3},
        {NULL, "6.4.0-rc3", ORC_FORMAT_6_4},
        {NULL, "6.30.0", ORC_FORMAT_UNKNOWN},
        {NULL, "5.14.0-503.11.1.el9_5.x86_64", ORC_FORMAT_4_14},
        {NULL, "5.14.0-517.el9.x86_64", ORC_FORMAT_6_4},
        {NULL, "5.14.0-1051-oem", ORC_FORMAT_4_14},
        {NULL, "", ORC_FORMAT_UNKNOWN},
        {"\xdb\x84\xae\xd4", "6.3.10", ORC_FORMAT_6_3},
        {"\xfe\x5d\x32\xbf", "5.15.0", ORC_FORMAT_6_4},
        {"\x13\x7c\x36\xad", "7.1.0", ORC_FORMAT_7_1},
        {"\x01\x02\x03\x04", "6.1.0", ORC_FORMAT_UNKNOWN},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(orc_identify((const uint8_t *)cases[i].header, 4, cases[i].release),
                         cases[i].format);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_from_an_interrupt_to_a_system_call),
        cmocka_unit_test(tells_the_end_of_a_stack_from_a_gap),
        cmocka_unit_test(doubts_an_end_that_was_interrupted),
        cmocka_unit_test(identifies_formats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
