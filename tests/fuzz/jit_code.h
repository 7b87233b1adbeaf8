// SPDX-License-Identifier: GPL-3.0-or-later
// Reads a JIT file of either format, and looks up addresses at rising times.
#pragma once

#include "symbols/jit/code.h"

#include <glib.h>

static inline int fuzz_jit_code(enum jit_format format, const uint8_t *bytes, size_t size)
{
    struct jit_code *code = jit_code_new(format, cursor_over(bytes, size), true);
    for (uint64_t step = 0; step <= 64; step++) {
        uint64_t address = step < 64 ? 0x1000 + step % 16 * 0x10 : UINT64_MAX - 1;
        uint64_t time = step < 48 ? step : UINT64_MAX - 1;
        struct jit_rivals rivals = jit_code_find(code, address, time);
        g_assert(rivals.until > time);
        for (unsigned i = 0; i < rivals.count; i++) {
            const struct jit_function *function = rivals.functions[i];
            g_autofree char *name = jit_code_name(code, function);
            struct jit_line line = jit_code_line(code, function, address);
            g_assert(function->start <= address && address < function->end);
            g_assert(!strpbrk(name, "\r\n"));
            g_assert(!line.number == !line.file);
            g_assert(format != JIT_DUMP || jit_code_bytes(code, function).end <= bytes + size);
            g_assert(jit_code_eh_frame(code, function).end <= bytes + size);
            g_free(line.file);
        }
    }
    jit_code_free(code);
    return 0;
}
