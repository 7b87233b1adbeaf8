// SPDX-License-Identifier: LGPL-3.0-or-later
#include "function_guess.h"

enum {
    MAX_GUESSED_SIZE = 16 * 1024,
    REFERENCE_DISTANCE = 128 * 1024, // a function without a symbol is used within its source file
    RUN_UP = 48,
};

// Decoding falls into step with the real instructions after a few wrong ones.
static bool is_opcode_at(const struct code *code, uint64_t address)
{
    uint64_t at = address - code->address < RUN_UP ? code->address : address - RUN_UP;
    struct instruction instruction;
    while (at <= address) {
        if (!code_decode(code, at, &instruction))
            at++;
        else if (instruction.end <= address)
            at = instruction.end;
        else
            return at + instruction.info.raw.prefix_count == address;
    }
    return false;
}

static void scan_references(const struct code *code, uint64_t address, uint8_t opcode,
                            struct function_guess *best)
{
    const uint8_t modrm_mask = 0xc7, rip_relative = 0x05;
    uint64_t before = address - code->address;
    uint64_t first = address - (before < REFERENCE_DISTANCE ? before : REFERENCE_DISTANCE);
    struct cursor bytes = code_from(code, first);
    if (cursor_left(&bytes) > 2 * REFERENCE_DISTANCE)
        bytes = cursor_split(&bytes, 2 * REFERENCE_DISTANCE);
    for (const uint8_t *hit; (hit = memchr(bytes.at, opcode, cursor_left(&bytes)));) {
        bytes.at = hit + 1;
        struct cursor operand = bytes;
        if (opcode == OPCODE_LEA && (cursor_u8(&operand) & modrm_mask) != rip_relative)
            continue;
        int32_t distance = (int32_t)cursor_u32(&operand);
        uint64_t target = code->address + (operand.at - code->bytes.at) + distance;
        if (distance && address - target < MAX_GUESSED_SIZE && target > best->start &&
            is_opcode_at(code, code->address + (hit - code->bytes.at)))
            *best = (struct function_guess){target, opcode == OPCODE_CALL};
    }
}

bool function_guess_start(const struct code *code, uint64_t address, struct function_guess *guess)
{
    if (!code_contains(code, address))
        return false;
    *guess = (struct function_guess){0};
    scan_references(code, address, OPCODE_CALL, guess);
    if (code->word_size == 8)
        scan_references(code, address, OPCODE_LEA, guess);
    return guess->start && code_contains(code, guess->start);
}
