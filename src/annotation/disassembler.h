// SPDX-License-Identifier: GPL-3.0-or-later
// Spells instructions: those of x86 with Zydis, and those of aarch64 with Capstone.
#pragma once

#include "base/guard.h"
#include "unwind/cursor.h"

#include <glib.h>

struct disassembler;

struct disassembler *disassembler_new(uint16_t elf_machine);
void disassembler_free(struct disassembler *disassembler);
DEFINE_OWNED(disassembler)

// Sets `text` to the one instruction that `bytes` hold, or to a directive with their values if it
// is unknown. Returns the address of its operand in memory if that is fixed, and otherwise 0.
uint64_t disassembler_spell(struct disassembler *disassembler, struct cursor bytes,
                            uint64_t address, GString *text);
