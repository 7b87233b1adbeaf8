// SPDX-License-Identifier: GPL-3.0-or-later
// The kernel's code at one moment. Modules and BPF programs come and go, and others take their
// addresses. The view of a sample never changes, so any thread may read it, and its address
// identifies it.
#pragma once

#include "perfdata/kernel_notes.h"
#include "process/space.h"

struct kernel_module {
    uint32_t number; // from 1, and new for each load
    const char *path;
    struct build_id build_id;
    uint64_t start;
    uint64_t load_time; // 0 if it was there from the start
    bool is_rebuilt;    // perf listed it, and this kernel now runs another build under its name
};

// A function that the kernel announced, or that a note names.
struct known_function {
    struct kernel_symbol symbol;
    const struct kernel_module *module; // with which it goes, if it is in one
    uint64_t since;
    bool is_announced, is_in_module;
};

struct kernel_view {
    struct build_id build_id;
    const char *marker; // "_text" or "_stext", whose address tells where the kernel was loaded
    uint64_t marker_address;
    const struct space *modules;   // of struct kernel_module
    const struct space *functions; // of struct known_function
    const struct space *images;    // of struct kernel_image
};

// Each gives NULL if there is none at the address.
const struct kernel_module *kernel_view_module(const struct kernel_view *view, uint64_t address);
const struct known_function *kernel_view_function(const struct kernel_view *view, uint64_t address);
const struct kernel_image *kernel_view_image(const struct kernel_view *view, uint64_t address);

// "snd_hda" for "/lib/modules/.../snd-hda.ko.xz". The caller frees it.
char *kernel_module_name(const struct kernel_module *module);
// Whether a symbol's "[snd_hda]" is this module.
bool kernel_module_is_named(const struct kernel_module *module, const char *bracketed_name);
