// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/jit_runtime.h"

// The name may go on with a version, or with " (deleted)".
static bool is_called(const char *name, const char *start)
{
    if (*name != *start)
        return false;
    size_t length = strlen(start);
    return strncmp(name, start, length) == 0 && strchr(". ", name[length]);
}

enum jit_runtime jit_runtime_in(const struct mapping *mapping)
{
    const char *slash = mapping->binary ? strrchr(binary_path(mapping->binary), '/') : NULL;
    if (!slash)
        return JIT_RUNTIME_UNKNOWN;
    static const char *const with_v8[] = {"node", "nodejs", "libnode.so", "libv8.so", "d8",
                                          "deno", "chrome", "chromium",   "electron"};
    for (size_t i = 0; i < G_N_ELEMENTS(with_v8); i++)
        if (is_called(slash + 1, with_v8[i]))
            return JIT_RUNTIME_V8;
    return is_called(slash + 1, "libjvm.so") ? JIT_RUNTIME_HOTSPOT : JIT_RUNTIME_UNKNOWN;
}

enum jit_runtime jit_runtime_of(const struct space *space)
{
    enum jit_runtime runtime = JIT_RUNTIME_UNKNOWN;
    SPACE_FOREACH(mapping, space) {
        enum jit_runtime found = jit_runtime_in(mapping);
        runtime = MAX(runtime, found);
    }
    return runtime;
}
