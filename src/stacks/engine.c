// SPDX-License-Identifier: GPL-3.0-or-later
#include "stacks/engine.h"

const struct engine *engine_find(const char *name)
{
    static const struct engine *const engines[] = {&engine_unspool, &engine_libunwind,
                                                   &engine_libdw};
    for (size_t i = 0; i < sizeof engines / sizeof *engines; i++) {
        if (strcmp(engines[i]->name, name) == 0)
            return engines[i];
    }
    return NULL;
}
