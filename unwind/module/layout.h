// SPDX-License-Identifier: LGPL-3.0-or-later
// Which parts of a file are code, and which may hold pointers to it.
#pragma once

#include "unwind/module/module.h"

enum content {
    CONTENT_CODE,
    CONTENT_SLOTS, // the GOT, whose pointers to code are all to functions
    CONTENT_DATA,  // that may hold pointers to code: to functions, or to the cases of a switch
};

struct layout {
    size_t count;
    struct layout_part {
        struct region bytes;
        enum content content;
    } parts[];
};

// By its sections, or else by its segments. The caller frees it. NULL if memory is short.
struct layout *layout_read(const struct unspool_module *module);
