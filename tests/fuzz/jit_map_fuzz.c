// SPDX-License-Identifier: GPL-3.0-or-later
// Fuzzes the reader of perf map files.
#include "jit_code.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    return fuzz_jit_code(JIT_MAP, bytes, size);
}
