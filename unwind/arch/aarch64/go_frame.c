// SPDX-License-Identifier: LGPL-3.0-or-later
// How Go lays out a frame on aarch64, and moves between stacks.
#include "aarch64.h"
#include "instruction.h"

void aarch64_go_frame(const struct arch *arch, uint32_t size,
                      __attribute__((unused)) bool is_preemption, struct rule *rule)
{
    rule->cfa = location_value(arch->sp, size);
    rule->return_address = size ? location_memory(arch->sp, 0) : location_value(AARCH64_LR, 0);
}

// At most. In most instructions, register 31 is zero and not the stack pointer.
static uint32_t written_by(uint32_t word)
{
    const uint32_t sp = 1U << AARCH64_SP, first = 1U << field(word, 0, 5);
    const uint32_t base = 1U << field(word, 5, 5);
    if ((word & 0x3a000000) == 0x28000000) { // ldp, stp
        uint32_t loaded = field(word, 22, 1) ? first | 1U << field(word, 10, 5) : 0;
        return (loaded & ~sp) | (field(word, 23, 1) ? base : 0);
    }
    if ((word & 0x3a000000) == 0x38000000) { // ldr, str
        bool moves_base = (word & 0x01200400) == 0x00000400;
        return (field(word, 22, 2) ? first & ~sp : 0) | (moves_base ? base : 0);
    }
    bool may_write_sp = (word & 0x3f000000) == 0x11000000 || // add, sub of a constant
                        (word & 0x3fe00000) == 0x0b200000 || // or of an extended register
                        ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3); // and, orr
    if (is_call(word) || is_jump(word) || conditional_distance(word))
        return 0;
    return may_write_sp ? first : first & ~sp;
}

bool aarch64_decode_go_move(const struct code *code, uint64_t address, struct move *move)
{
    const uint32_t word = fetch(code, address);
    *move = (struct move){.to = field(word, 0, 5),
                          .from = field(word, 5, 5),
                          .other = field(word, 16, 5),
                          .written = written_by(word)};
    if (is_return(word)) {
        *move = (struct move){.kind = MOVE_RETURN};
    } else if ((word & 0xffe0001f) == 0xd4000001) { // svc
        *move = (struct move){.kind = MOVE_SYSTEM_CALL};
    } else if (!move->written) {
        move->kind = MOVE_OTHER;
    } else if (adds_constant(word) && !field(word, 10, 12)) {
        move->kind = MOVE_COPY;
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && move->other != AARCH64_SP) { // mov
        move->kind = MOVE_COPY;
        move->from = move->other;
    } else if (loads_word(word)) {
        move->kind = MOVE_LOAD;
        move->offset = 8 * (int32_t)field(word, 10, 12);
    } else if ((word & 0xffe0fc00) == 0xcb000000 && move->from != AARCH64_SP &&
               move->other != AARCH64_SP) { // sub
        move->kind = MOVE_SUBTRACT;
    }
    return code_contains(code, address);
}
