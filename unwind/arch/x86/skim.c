// SPDX-License-Identifier: LGPL-3.0-or-later
#include "skim.h"

enum {
    OPCODE_LONG_NOP = 0x0f1f,
    OPCODE_RET = 0xc3,
    OPCODE_INT3 = 0xcc,
    OPCODE_ESCAPE = 0x0f,
    OPCODE_VECTOR = 0x0f38, // stands for all of them
    RUN_UP = 48,
};

struct skimmed {
    uint8_t length;
    uint16_t opcode; // with the escape, if it has one, in the high byte
};

// What follows each opcode: `m` is a ModRM byte, `b` one byte, `z` four (or two, after the prefix
// 0x66), and `v` as many as the operand has. A capital is ModRM and then that immediate, which for
// `T` and `U` only a `test` has. `r` is a distance of four bytes, and `?` is left to the decoder.
// clang-format off
static const char forms[2][256 + 1] = {
    "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??" "mmmmbz??mmmmbz??"
    "????????????????" "................" "???m????zZbB????" "bbbbbbbbbbbbbbbb"
    "BZ?Bmmmmmmmm?m??" "?.........??????" "????????bz??????" "bbbbbbbbvvvvvvvv"
    "BB?.??BZ?.??.???" "mmmm????????????" "????????rr?b????" "??????TU???????m",
    // After the escape.
    "????????????????" "mmmmmmmm???????m" "????????mmmmmmmm" "????????????????"
    "mmmmmmmmmmmmmmmm" "?mmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm???????mm"
    "rrrrrrrrrrrrrrrr" "mmmmmmmmmmmmmmmm" "???m???????????m" "mm????mm??B?mmmm"
    "??B?BBB?........" "?mmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "?mmmmmmmmmmmmmm?",
};
// clang-format on

// Returns the field that is either a register or a part of the opcode.
static unsigned skip_modrm(struct cursor *bytes)
{
    uint8_t modrm = cursor_u8(bytes), mod = modrm >> 6, base = modrm & 7;
    if (mod != 3 && base == 4)
        base = cursor_u8(bytes) & 7;
    cursor_take(bytes, mod == 1 ? 1 : mod == 2 || (mod == 0 && base == 5) ? 4 : 0);
    return modrm >> 3 & 7;
}

enum opcode_map {
    MAP_0F = 1,
    MAP_0F38,
    MAP_0F3A,
};

// `bytes` is at the opcode of a vector instruction that began at `start`. None of those branches.
static struct skimmed skim_vector(const uint8_t *start, struct cursor bytes, enum opcode_map map)
{
    uint8_t opcode = cursor_u8(&bytes);
    char form = map == MAP_0F ? forms[true][opcode] : map == MAP_0F38 ? 'm' : 'B';
    if (map < MAP_0F || map > MAP_0F3A || (form != 'm' && form != 'B'))
        return (struct skimmed){0};
    skip_modrm(&bytes);
    cursor_take(&bytes, form == 'B');
    return (struct skimmed){bytes.failed ? 0 : bytes.at - start, OPCODE_VECTOR};
}

// `bytes` is after the `prefix`. In 32-bit code those bytes are also opcodes.
static struct skimmed skim_vex(const uint8_t *start, struct cursor bytes, uint8_t prefix)
{
    const uint8_t short_vex = 0xc5, long_vex = 0xc4, evex = 0x62;
    uint8_t fields = cursor_u8(&bytes);
    if (prefix == short_vex)
        return skim_vector(start, bytes, MAP_0F);
    if (prefix != long_vex && prefix != evex)
        return (struct skimmed){0};
    cursor_take(&bytes, prefix == evex ? 2 : 1);
    return skim_vector(start, bytes, fields & (prefix == evex ? 0x0f : 0x1f));
}

static inline struct skimmed skim(const struct code *code, uint64_t address)
{
    const uint8_t short_operands = 0x66, rex = 0x40, rex_w = 8;
    struct cursor bytes = code_from(code, address);
    const uint8_t *start = bytes.at;
    uint8_t byte = cursor_u8(&bytes);
    bool is_short = byte == short_operands, is_wide = false;
    if (is_short || byte == 0xf2 || byte == 0xf3)
        byte = cursor_u8(&bytes);
    if (code->word_size == 8 && (byte & 0xf0) == rex) {
        is_wide = byte & rex_w;
        byte = cursor_u8(&bytes);
    }
    bool is_escaped = byte == OPCODE_ESCAPE;
    if (is_escaped)
        byte = cursor_u8(&bytes);
    char form = forms[is_escaped][byte];
    if (form == '?' && is_escaped && (byte == 0x38 || byte == 0x3a))
        return skim_vector(start, bytes, byte == 0x38 ? MAP_0F38 : MAP_0F3A);
    if (form == '?' && code->word_size == 8 && bytes.at == start + 1)
        return skim_vex(start, bytes, byte);
    if (form == '?' || (form == 'r' && is_short))
        return (struct skimmed){0};
    bool has_modrm = form == 'm' || (form >= 'A' && form <= 'Z');
    bool is_test = (has_modrm ? skip_modrm(&bytes) : 0) < 2;
    if (form == 'b' || form == 'B' || (form == 'T' && is_test))
        cursor_take(&bytes, 1);
    else if (form == 'v' && is_wide)
        cursor_take(&bytes, 8);
    else if (form == 'z' || form == 'Z' || form == 'v' || form == 'r' || (form == 'U' && is_test))
        cursor_take(&bytes, is_short && !is_wide ? 2 : 4);
    return (struct skimmed){bytes.failed ? 0 : bytes.at - start,
                            (is_escaped ? OPCODE_ESCAPE << 8 : 0) | byte};
}

unsigned code_skim_length(const struct code *code, uint64_t address)
{
    return skim(code, address).length;
}

bool code_skim_flow(const struct code *code, uint64_t address, struct flow *flow)
{
    struct skimmed found = skim(code, address);
    unsigned opcode = found.opcode;
    // 32-bit code also pads with lea.
    if (!found.length || opcode == OPCODE_GROUP_5 || (opcode == OPCODE_LEA && code->word_size == 4))
        return false;
    bool is_conditional = opcode >> 4 == 0x7 || opcode >> 4 == 0xf8;
    bool is_short = opcode >> 4 == 0x7 || opcode == OPCODE_SHORT_JUMP;
    bool is_certain = opcode == OPCODE_JUMP || opcode == OPCODE_SHORT_JUMP;
    *flow = (struct flow){
        .next = address + found.length,
        .is_call = opcode == OPCODE_CALL,
        .is_jump = is_conditional || is_certain,
        .is_return = opcode == OPCODE_RET,
        .falls_through = !is_certain && opcode != OPCODE_RET && opcode != OPCODE_INT3,
        .has_target = is_conditional || is_certain || opcode == OPCODE_CALL,
        .is_padding = opcode == OPCODE_LONG_NOP || opcode == OPCODE_INT3,
    };
    if (flow->has_target) {
        struct cursor distance = code_from(code, flow->next - (is_short ? 1 : 4));
        flow->target =
            flow->next + (is_short ? (int8_t)cursor_u8(&distance) : (int32_t)cursor_u32(&distance));
    }
    return true;
}

// Decoding falls into step with the real instructions after a few wrong ones.
bool code_decode_around(const struct code *code, uint64_t address, struct instruction *instruction)
{
    uint64_t at = address - code->address < RUN_UP ? code->address : address - RUN_UP;
    while (at <= address) {
        unsigned length = code_skim_length(code, at);
        if (length && at + length <= address)
            at += length;
        else if (!code_decode(code, at, instruction))
            at++;
        else if (instruction->end <= address)
            at = instruction->end;
        else
            return true;
    }
    return false;
}
