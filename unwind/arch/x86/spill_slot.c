// SPDX-License-Identifier: LGPL-3.0-or-later
// Finds the calls of x86-64 code through a pointer that the compiler keeps in the frame.
#include "decoder.h"
#include "x86.h"

enum {
    LOOK_BACK = 40, // bytes
    OPCODE_LOAD = 0x8b,
};

static bool read_slot(const ZydisDecodedOperand *operand, struct spill_slot *slot)
{
    slot->offset = (int32_t)operand->mem.disp.value;
    slot->is_from_fp = operand->mem.base == ZYDIS_REGISTER_RBP;
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.index == ZYDIS_REGISTER_NONE &&
           (slot->is_from_fp || operand->mem.base == ZYDIS_REGISTER_RSP);
}

static bool may_change(const ZydisDecodedOperand *operand, ZydisRegister kept,
                       const struct spill_slot *slot)
{
    if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return false;
    bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
    ZydisRegister named = is_register ? operand->reg.value : operand->mem.base;
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, named);
    bool is_frame = whole == ZYDIS_REGISTER_RSP || whole == ZYDIS_REGISTER_RBP;
    if (is_register)
        return is_frame || whole == kept || named == ZYDIS_REGISTER_RIP;
    struct spill_slot other;
    return is_frame && (!read_slot(operand, &other) || other.is_from_fp != slot->is_from_fp ||
                        (other.offset < slot->offset + INT64_C(8) &&
                         slot->offset < (int64_t)other.offset + operand->size / 8));
}

// Whether straight code leads from `address` to `end`, and leaves the register and the slot alone.
static bool preserves(const struct code *code, uint64_t address, uint64_t end, ZydisRegister kept,
                      const struct spill_slot *slot)
{
    for (struct instruction next; address < end; address = next.end) {
        if (!code_decode(code, address, &next))
            return false;
        for (unsigned i = 0; i < next.info.operand_count; i++)
            if (may_change(&next.operands[i], kept, slot))
                return false;
    }
    return address == end;
}

static bool may_load_from_frame(const struct code *code, uint64_t address)
{
    struct cursor bytes = code_from(code, address);
    return (cursor_u8(&bytes) & 0xfb) == 0x48 && cursor_u8(&bytes) == OPCODE_LOAD &&
           (cursor_u8(&bytes) & 6) == 4;
}

static bool find_load(const struct code *body, uint64_t return_address, struct spill_slot *slot)
{
    struct instruction call, load;
    bool is_decoded = false;
    for (slot->load = return_address - 4; return_address - slot->load < LOOK_BACK; slot->load--) {
        if (!may_load_from_frame(body, slot->load))
            continue;
        // The prefix that names a later register counts, so the longer call goes first.
        is_decoded = is_decoded ||
                     (code_decode(body, return_address - 3, &call) &&
                      call.info.mnemonic == ZYDIS_MNEMONIC_CALL && call.end == return_address) ||
                     code_decode_call_before(body, return_address, &call);
        if (is_decoded && call.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            code_decode(body, slot->load, &load) &&
            load.operands[0].reg.value == call.operands[0].reg.value)
            return read_slot(&load.operands[1], slot) &&
                   preserves(body, load.end, call.address, call.operands[0].reg.value, slot);
    }
    return false;
}

// An object reaches upwards from its address. This goes by bytes, so it may find too much.
bool x86_64_slot_may_escape(const struct code *body, const struct spill_slot *slot)
{
    struct cursor bytes = body->bytes;
    const uint8_t opcode_add = 0x01, opcode_store = 0x89, from_sp = 0xe0, to_fp = 0xe5;
    while (cursor_left(&bytes)) {
        if ((cursor_u8(&bytes) & 0xf8) != 0x48) // the prefix of 64-bit operands
            continue;
        struct cursor rest = bytes;
        uint8_t extensions = bytes.at[-1], opcode = cursor_u8(&rest), modrm = cursor_u8(&rest);
        if ((opcode == opcode_store || opcode == opcode_add) && (modrm & 0xf8) == from_sp &&
            !(extensions & 4) && !(slot->is_from_fp && modrm == to_fp))
            return true;
        unsigned mod = modrm >> 6, base = (modrm & 7) == X86_SP ? cursor_u8(&rest) & 7 : modrm & 7;
        bool is_from_fp = base == X86_BP && mod != 0 && slot->is_from_fp;
        if (opcode != OPCODE_LEA || extensions & 1 || (base != X86_SP && !is_from_fp) ||
            ((modrm >> 3 & 7) == X86_SP && !(extensions & 4)))
            continue;
        int32_t offset = mod == 1 ? (int8_t)cursor_u8(&rest) : mod ? (int32_t)cursor_u32(&rest) : 0;
        if (is_from_fp != slot->is_from_fp || offset <= slot->offset)
            return true;
    }
    return false;
}

static bool calls_slot(const struct code *body, uint64_t return_address, struct spill_slot *slot)
{
    static const uint8_t from_sp[] = {0xff, 0x54, 0x24}, from_fp[] = {0xff, 0x55};
    struct cursor last = code_from(body, return_address - 1);
    int8_t offset = (int8_t)cursor_u8(&last);
    bool is_from_fp = offset < 0 && code_matches(body, return_address - 3, from_fp, sizeof from_fp);
    *slot = (struct spill_slot){return_address - (is_from_fp ? 3 : 4), offset, is_from_fp};
    return (is_from_fp || code_matches(body, slot->load, from_sp, sizeof from_sp)) &&
           !code_matches(body, slot->load - 1, "\x41", 1); // which would make that r12 or r13
}

bool x86_64_find_spill_slot(const struct code *body, uint64_t return_address,
                            struct spill_slot *slot)
{
    return calls_slot(body, return_address, slot) || find_load(body, return_address, slot);
}
