// SPDX-License-Identifier: GPL-3.0-or-later
#include "annotation/disassembler.h"

#include "base/diag.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <dlfcn.h>
#include <elf.h>

enum {
    LONGEST_TEXT = 256
};

struct disassembler {
    uint16_t machine;
    ZydisDecoder decoder;
    ZydisFormatter formatter;

    csh capstone; // or 0
    __typeof__(cs_disasm) *disassemble;
    __typeof__(cs_free) *release;
    __typeof__(cs_close) *close;
};

// Intel's syntax, since what Zydis gives for AT&T's drops operand sizes and the mark of an indirect
// call.
static void start_zydis(struct disassembler *disassembler)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_FORCE_SIZE, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    bool is_32_bit = disassembler->machine == EM_386;
    ZydisDecoderInit(&disassembler->decoder,
                     is_32_bit ? ZYDIS_MACHINE_MODE_LEGACY_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&disassembler->formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        ZydisFormatterSetProperty(&disassembler->formatter, settings[i].property,
                                  settings[i].value);
}

// Its tables take long to relocate, which would slow down every start if it were linked.
static void start_capstone(struct disassembler *disassembler)
{
    void *library = dlopen("libcapstone.so." G_STRINGIFY(CS_API_MAJOR), RTLD_LAZY);
    if (!library) {
        diag_warn("aarch64 instructions are shown as numbers: %s; install Capstone", dlerror());
        return;
    }
    __typeof__(cs_open) *open = dlsym(library, "cs_open");
    disassembler->disassemble = dlsym(library, "cs_disasm");
    disassembler->release = dlsym(library, "cs_free");
    disassembler->close = dlsym(library, "cs_close");
    if (open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &disassembler->capstone) != CS_ERR_OK)
        diag_warn(
            "aarch64 instructions are shown as numbers: this Capstone was built without them");
}

struct disassembler *disassembler_new(uint16_t elf_machine)
{
    struct disassembler *disassembler = g_new0(struct disassembler, 1);
    disassembler->machine = elf_machine;
    (elf_machine == EM_AARCH64 ? start_capstone : start_zydis)(disassembler);
    return disassembler;
}

void disassembler_free(struct disassembler *disassembler)
{
    if (disassembler->capstone)
        disassembler->close(&disassembler->capstone);
    g_free(disassembler);
}

// Conditions have several names, and people know those that compilers print: "ja", not "jnbe".
static void rename_condition(GString *text, const char *mnemonic)
{
    static const char *const stems[] = {"j", "set", "cmov"};
    static const char *const names[][2] = {{"z", "e"},   {"nz", "ne"}, {"nb", "ae"},
                                           {"nbe", "a"}, {"nl", "ge"}, {"nle", "g"}};
    for (size_t stem = 0; stem < G_N_ELEMENTS(stems); stem++) {
        if (!g_str_has_prefix(mnemonic, stems[stem]))
            continue;
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            if (!g_str_equal(mnemonic + strlen(stems[stem]), names[i][0]))
                continue;
            g_autofree char *known = g_strconcat(stems[stem], names[i][1], NULL);
            g_string_replace(text, mnemonic, known, 1);
        }
    }
}

static uint64_t spell_x86(struct disassembler *disassembler, struct cursor bytes, uint64_t address,
                          GString *text)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char spelt[LONGEST_TEXT];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&disassembler->decoder, bytes.at, cursor_left(&bytes),
                                             &instruction, operands)) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&disassembler->formatter, &instruction,
                                                      operands, instruction.operand_count_visible,
                                                      spelt, sizeof spelt, address, NULL))) {
        for (const char *lead = ".byte"; cursor_left(&bytes); lead = ",")
            g_string_append_printf(text, "%s 0x%02x", lead, cursor_u8(&bytes));
        return 0;
    }
    // The operands of padding mean nothing.
    g_string_assign(text, instruction.mnemonic == ZYDIS_MNEMONIC_NOP ? "nop" : spelt);
    rename_condition(text, ZydisMnemonicGetString(instruction.mnemonic));
    uint64_t fixed;
    for (size_t i = 0; i < instruction.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.segment != ZYDIS_REGISTER_FS &&
            operand->mem.segment != ZYDIS_REGISTER_GS &&
            ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&instruction, operand, address, &fixed)))
            return fixed;
    }
    return 0;
}

static void spell_aarch64(struct disassembler *disassembler, struct cursor bytes, uint64_t address,
                          GString *text)
{
    cs_insn *instruction;
    if (disassembler->capstone &&
        disassembler->disassemble(disassembler->capstone, bytes.at, cursor_left(&bytes), address, 1,
                                  &instruction)) {
        g_string_printf(text, "%s%s%s", instruction->mnemonic, *instruction->op_str ? " " : "",
                        instruction->op_str);
        disassembler->release(instruction, 1);
    } else {
        g_string_printf(text, ".inst 0x%08x", cursor_u32(&bytes));
    }
}

uint64_t disassembler_spell(struct disassembler *disassembler, struct cursor bytes,
                            uint64_t address, GString *text)
{
    g_string_truncate(text, 0);
    if (disassembler->machine != EM_AARCH64)
        return spell_x86(disassembler, bytes, address, text);
    spell_aarch64(disassembler, bytes, address, text);
    return 0;
}
