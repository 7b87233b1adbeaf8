// SPDX-License-Identifier: LGPL-3.0-or-later
// The branches of x86 code. Whole functions are read for them, so this skims what it can, and uses
// the decoder's minimal mode, which gives only the mnemonic and the raw fields, for the rest.
#include "decoder.h"
#include "retpoline.h"
#include "skim.h"
#include "x86.h"

enum {
    MOD_REGISTER = 3,
    RM_SIB = 4,
    RM_NO_BASE = 5,
    GROUP_5_CALL = 2,
};

struct reader {
    const struct code *code;
    uint64_t got;
    ZydisDecoder decoder;
    ZydisDecodedInstruction info;
    uint64_t address, end; // of that instruction
};

static void reader_init(struct reader *reader, const struct code *code, uint64_t got)
{
    reader->code = code;
    reader->got = got;
    decoder_init(&reader->decoder, code);
    ZydisDecoderEnableMode(&reader->decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
}

static bool read_at(struct reader *reader, uint64_t address)
{
    struct cursor bytes = code_from(reader->code, address);
    if (!cursor_left(&bytes) ||
        ZYAN_FAILED(ZydisDecoderDecodeInstruction(&reader->decoder, NULL, bytes.at,
                                                  cursor_left(&bytes), &reader->info)))
        return false;
    reader->address = address;
    reader->end = address + reader->info.length;
    return true;
}

// The address of the memory operand, if the code alone tells it. In 32-bit code a register may
// hold the GOT's address or anything else, so the caller says whether it takes it for the former.
static bool find_operand(const struct reader *reader, bool counts_from_got, uint64_t *address)
{
    const ZydisDecodedInstructionRaw *raw = &reader->info.raw;
    bool is_64_bit = reader->code->word_size == 8;
    if (raw->modrm.mod == MOD_REGISTER || raw->modrm.rm == RM_SIB)
        return false;
    if (raw->modrm.mod == 0 && raw->modrm.rm == RM_NO_BASE) {
        *address = is_64_bit ? reader->end + raw->disp.value : (uint32_t)raw->disp.value;
        return true;
    }
    *address = (uint32_t)(reader->got + raw->disp.value);
    return !is_64_bit && reader->got && counts_from_got;
}

static uint64_t find_table(const struct reader *reader)
{
    const ZydisDecodedInstructionRaw *raw = &reader->info.raw;
    bool has_table = raw->modrm.mod == 0 && raw->modrm.rm == RM_SIB && raw->sib.base == RM_NO_BASE;
    return has_table ? (uint32_t)raw->disp.value : 0;
}

// For a jump or a call. The entries that a PLT uses lie above the GOT's address, where the members
// of a struct would too, and the others lie below it.
static struct branch read_destination(const struct reader *reader, bool is_stub)
{
    const ZydisDecodedInstructionRaw *raw = &reader->info.raw;
    struct branch branch = {.from = reader->address, .end = reader->end, .kind = BRANCH_JUMP};
    bool counts_from_got = raw->disp.size == 32 && (is_stub || raw->disp.value < 0);
    if (raw->imm[0].is_relative) {
        branch.to = reader->end + raw->imm[0].value.s;
    } else if (find_operand(reader, counts_from_got, &branch.to)) {
        branch.kind = BRANCH_SLOT;
    } else {
        branch.kind = BRANCH_INDIRECT;
        branch.to = find_table(reader);
    }
    return branch;
}

// Position-independent code adds a table's entry to its base, and jumps to the sum.
static bool jumps_to_sum(const struct code *code, uint64_t previous, uint64_t address)
{
    struct instruction sum, jump;
    return code_decode(code, previous, &sum) && sum.info.mnemonic == ZYDIS_MNEMONIC_ADD &&
           code_decode(code, address, &jump) &&
           jump.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           sum.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           sum.operands[0].reg.value == jump.operands[0].reg.value;
}

// What one instruction means to a scan.
struct step {
    struct branch branch;     // its `end` is 0 if the bytes are no instruction
    bool is_padding, runs_on; // a last call does not return
};

static struct step decode_step(struct reader *reader, uint64_t address, uint64_t previous)
{
    if (!read_at(reader, address))
        return (struct step){0};
    ZydisMnemonic mnemonic = reader->info.mnemonic;
    struct step step = {
        .branch = branch_new(BRANCH_NONE, address, reader->end, 0),
        .is_padding = mnemonic == ZYDIS_MNEMONIC_NOP,
        .runs_on = mnemonic != ZYDIS_MNEMONIC_CALL && mnemonic_falls_through(mnemonic),
    };
    if (mnemonic == ZYDIS_MNEMONIC_CALL) {
        step.branch.kind = BRANCH_CALL;
    } else if (mnemonic == ZYDIS_MNEMONIC_JMP || reader->info.raw.imm[0].is_relative) {
        step.branch = read_destination(reader, false);
        step.branch.is_conditional = step.runs_on;
        if (step.branch.kind == BRANCH_INDIRECT && jumps_to_sum(reader->code, previous, address))
            step.branch.kind = BRANCH_SUM;
    }
    return step;
}

static struct step step_of(const struct code *code, uint64_t address, const struct flow *flow)
{
    enum branch_kind kind = flow->is_jump ? BRANCH_JUMP : BRANCH_NONE;
    if (flow->is_call)
        kind = retpoline_at(code, address) == RETPOLINE_JUMP ? BRANCH_INDIRECT : BRANCH_CALL;
    struct step step = {branch_new(kind, address, flow->next, flow->is_jump ? flow->target : 0),
                        flow->is_padding && flow->falls_through,
                        flow->falls_through && !flow->is_call};
    step.branch.is_conditional = flow->is_jump && flow->falls_through;
    return step;
}

bool x86_scan(const struct code *code, const struct branch_scan *scan)
{
    struct reader reader;
    reader_init(&reader, code, scan->got);
    bool runs_on = true;
    uint64_t address = scan->start, previous = address;
    while (address < scan->end) {
        struct flow flow;
        bool is_skimmed = code_skim_flow(code, address, &flow);
        if (is_skimmed && !flow.has_target && !flow.is_padding) { // as most are
            runs_on = flow.falls_through;
            previous = address;
            address = flow.next;
            continue;
        }
        struct step step =
            is_skimmed ? step_of(code, address, &flow) : decode_step(&reader, address, previous);
        if (!step.branch.end)
            return false;
        if (step.branch.kind)
            scan->visit(scan->context, step.branch);
        runs_on = step.is_padding ? runs_on : step.runs_on;
        previous = address;
        address = step.branch.end;
    }
    if (runs_on)
        scan->visit(scan->context, branch_new(BRANCH_RUN_ON, previous, address, address));
    return address == scan->end;
}

static bool is_indirect_call(struct reader *reader, uint64_t address, uint64_t end)
{
    struct cursor bytes = code_from(reader->code, address);
    return cursor_u8(&bytes) == OPCODE_GROUP_5 && (cursor_u8(&bytes) >> 3 & 7) == GROUP_5_CALL &&
           read_at(reader, address) && reader->end == end;
}

// Code cannot be read backwards for certain, so where the bytes make two calls, it names no callee.
struct branch x86_call_before(const struct code *code, uint64_t got, uint64_t return_address)
{
    // Without prefixes, and first the one that can name a callee.
    static const uint8_t indirect_lengths[] = {6, 2, 3, 4, 7};
    struct branch call = {.from = return_address - DIRECT_CALL_SIZE, .end = return_address};
    struct cursor bytes = code_from(code, call.from);
    if (cursor_u8(&bytes) == OPCODE_CALL) {
        call.to = return_address + (int32_t)cursor_u32(&bytes);
        // 32-bit code calls its next instruction to learn where it is, and the loader may still
        // have to fill in a destination.
        bool is_unknown = code->word_size == 4 && call.to > call.from && call.to <= call.end;
        call.kind = bytes.failed ? BRANCH_NONE : is_unknown ? BRANCH_INDIRECT : BRANCH_JUMP;
    }
    struct reader reader;
    reader_init(&reader, code, got);
    for (size_t i = 0; i < sizeof indirect_lengths; i++) {
        if (!is_indirect_call(&reader, return_address - indirect_lengths[i], return_address))
            continue;
        if (call.kind)
            return (struct branch){call.from, call.end, .kind = BRANCH_INDIRECT,
                                   .may_be_direct = call.kind == BRANCH_JUMP};
        call = read_destination(&reader, false);
    }
    return call;
}

bool code_decode_call_before(const struct code *code, uint64_t return_address,
                             struct instruction *call)
{
    struct branch found = x86_call_before(code, 0, return_address);
    return found.kind && code_decode(code, found.from, call);
}

// The byte before the call may be its prefix or the end of another instruction.
bool x86_find_call_register(const struct code *body, uint64_t return_address, unsigned *number)
{
    const uint8_t later_register = 0x41;
    struct cursor bytes = code_from(body, return_address - 3);
    bool is_later = cursor_u8(&bytes) == later_register && body->word_size == 8;
    uint8_t opcode = cursor_u8(&bytes), modrm = cursor_u8(&bytes);
    unsigned named = (modrm & 7) + 8 * is_later;
    struct instruction call;
    *number = dwarf_number(body, named);
    return opcode == OPCODE_GROUP_5 && modrm >> 3 == (MOD_REGISTER << 3 | GROUP_5_CALL) &&
           register_is_callee_saved(body->word_size, named) &&
           code_decode_around(body, return_address - 1, &call) && call.end == return_address &&
           call.info.length == 2 + is_later;
}

// The same jump may make up a whole function, which the caller has to tell from a stub.
struct branch x86_stub_at(const struct code *code, uint64_t got, uint64_t address)
{
    static const uint8_t endbr[] = {0xf3, 0x0f, 0x1e}, mov_r11d[] = {0x41, 0xbb};
    const unsigned endbr_size = 4, mov_size = 6, bnd_prefix = 0xf2;
    uint64_t at = address + (code_matches(code, address, endbr, sizeof endbr) ? endbr_size : 0);
    enum retpoline retpoline = retpoline_at(code, at);
    if (retpoline == RETPOLINE_JUMP)
        return (struct branch){.from = address, .kind = BRANCH_INDIRECT};
    // mold's stubs first say which one they are.
    if (code->word_size == 8 && code_matches(code, at, mov_r11d, sizeof mov_r11d))
        at += mov_size;
    struct cursor bytes = code_from(code, at);
    uint8_t first = cursor_u8(&bytes);
    if (first != OPCODE_GROUP_5 && first != bnd_prefix)
        return (struct branch){0};
    struct reader reader;
    reader_init(&reader, code, got);
    if (!read_at(&reader, at) || reader.info.mnemonic != ZYDIS_MNEMONIC_JMP)
        return (struct branch){0};
    struct branch jump = read_destination(&reader, true);
    jump.from = address;
    return jump.kind == BRANCH_SLOT ? jump : (struct branch){0};
}
