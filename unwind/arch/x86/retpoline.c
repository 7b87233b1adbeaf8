// SPDX-License-Identifier: LGPL-3.0-or-later
#include "retpoline.h"

#include "decoder.h"
#include "x86.h"

enum {
    LONGEST_TRAP = 32, // with the padding after it
};

// Decodes the instruction to which the retpoline's call leads.
static enum retpoline read_retpoline(const struct code *code, uint64_t address,
                                     struct instruction *landing)
{
    static const uint8_t pause_lfence[] = {0xf3, 0x90, 0x0f, 0xae, 0xe8};
    struct cursor call = code_from(code, address);
    uint64_t trap = address + DIRECT_CALL_SIZE;
    if (cursor_u8(&call) != OPCODE_CALL)
        return RETPOLINE_NONE;
    uint32_t distance = cursor_u32(&call);
    if (distance > LONGEST_TRAP || !code_matches(code, trap, pause_lfence, sizeof pause_lfence) ||
        !code_decode(code, trap + distance, landing))
        return RETPOLINE_NONE;
    return landing->info.mnemonic == ZYDIS_MNEMONIC_LEA ? RETPOLINE_RETURN : RETPOLINE_JUMP;
}

enum retpoline retpoline_at(const struct code *code, uint64_t address)
{
    struct instruction landing;
    return read_retpoline(code, address, &landing);
}

// gcc can inline one for an indirect call: it jumps past the retpoline, to a call of it.
static bool is_called_inline(const struct code *code, uint64_t start, uint64_t end)
{
    const uint8_t jump[] = {OPCODE_SHORT_JUMP, end - start};
    struct branch call = x86_call_before(code, 0, end + DIRECT_CALL_SIZE);
    return code_matches(code, start - sizeof jump, jump, sizeof jump) && call.kind == BRANCH_JUMP &&
           call.to == start;
}

bool x86_find_detour(const struct code *code, uint64_t address, struct detour *detour)
{
    const unsigned longest = DIRECT_CALL_SIZE + LONGEST_TRAP + 8;
    uint64_t before = address - code->address < longest ? address - code->address : longest;
    // Every new address comes here, and hardly any has an lfence before it.
    struct cursor near = cursor_slice(code_from(code, address - before), 0, before);
    if (!code_matches(code, address, "\xe8", 1) && (near.failed || !memchr(near.at, 0xae, before)))
        return false;
    for (uint64_t start = address; address - start <= before; start--) {
        struct instruction landing;
        enum retpoline kind = read_retpoline(code, start, &landing);
        if (!kind)
            continue;
        if (address != start && address != landing.address && address != landing.end)
            return false;
        bool is_inline = is_called_inline(code, start, landing.end + 1);
        bool has_pushed =
            address == landing.address || (address == landing.end && kind == RETPOLINE_JUMP);
        *detour = (struct detour){start - is_inline, (has_pushed + is_inline) * code->word_size};
        return detour->pushed;
    }
    return false;
}
