// SPDX-License-Identifier: LGPL-3.0-or-later
// What a file says to the dynamic loader: where its calls through the GOT lead, and which functions
// it exports. Addresses are link-time ones.
#pragma once

#include "unwind/module/module.h"

struct import {
    const char *name; // lives as long as the module
    uint32_t version; // the hash of its name, or 0 for any
    bool is_data;
};

// What a slot of the GOT holds, or what a symbol stands for.
struct binding {
    enum {
        BINDING_UNKNOWN,
        BINDING_ADDRESS,
        BINDING_IFUNC,  // whatever the resolver at `address` returns
        BINDING_IMPORT, // whatever some file of the process exports under that name
    } kind;
    uint64_t address;
    struct import import;
};

// UNKNOWN for a variable, which the program can change.
struct binding module_slot_binding(struct unspool_module *module, uint64_t slot);
// A file can export several versions of a function. Returns how many fit the import.
size_t module_find_exports(struct unspool_module *module, struct import import,
                           struct binding *found, size_t capacity);
// Finds the section of PLT stubs at `address`.
bool module_find_plt(struct unspool_module *module, uint64_t address, uint64_t *start,
                     uint64_t *end);
// The bytes of .rodata from `address` on, where the tables of switches are.
struct cursor module_constants_from(struct unspool_module *module, uint64_t address);
// False if the file has lost its section headers, so that the answers above are all negative.
bool module_has_sections(struct unspool_module *module);
