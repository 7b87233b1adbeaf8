// SPDX-License-Identifier: GPL-3.0-or-later
// Reads a JIT file of either format, and looks up addresses at rising times.
#pragma once

#include "symbols/jit/code.h"

#include <glib.h>

static inline int fuzz_jit_code(enum jit_format format, const uint8_t *bytes, size_t size)
{
    struct jit_code *code = jit_code_new(format, cursor_over(bytes, size));
    for (uint64_t step = 0; step <= 64; step++) {
        uint64_t address = step < 64 ? 0x1000 + step % 16 * 0x10 : UINT64_MAX - 1;
        const struct mapping *function =
            jit_code_find(code, address, step < 48 ? step : UINT64_MAX);
        if (!function)
            continue;
        g_autofree char *name = jit_code_name(code, function);
        g_assert(function->start <= address && address < function->end);
        g_assert(!strpbrk(name, "\r\n"));
    }
    jit_code_free(code);
    return 0;
}
