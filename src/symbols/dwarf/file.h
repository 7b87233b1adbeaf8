// SPDX-License-Identifier: GPL-3.0-or-later
// A libdw handle, for one thread, with the dwz file that its units refer to.
#pragma once

#include "binaries/debug_file.h"
#include "binaries/debug_sections.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    struct binary *binary;
    Dwarf *dwarf; // NULL if the information is too damaged to open
    struct debug_sections *sections;
    char *directory;               // where the file really lies
    uint64_t code_start;           // linkers point the records of discarded code below this
    struct dwarf_file *supplement; // the file that dwz made, or NULL
    bool lacks_supplement;
};

// `fd` is the binary's own file or its debug file.
struct dwarf_file *dwarf_file_open(struct binary *binary, int fd, bool want_lines);
// The same without lines or the dwz file, which is enough to list the units. It maps only `fd`.
struct dwarf_file *dwarf_file_open_alone(struct binary *binary, int fd);
void dwarf_file_free(struct dwarf_file *file);
DEFINE_OWNED(dwarf_file)

// The dwz file that such a file names, or -1. Sets `*is_named` if it names one.
int dwarf_open_supplement(struct binary *binary, int fd, bool *is_named);

// The name of the .dwo file that holds the unit's entries, or NULL if it holds them itself.
const char *dwarf_unit_split_name(Dwarf_Die *unit);
// Describes that file, if there is one.
bool dwarf_unit_split_file(const struct dwarf_file *file, Dwarf_Die *unit,
                           struct split_file *split);
// Where the compiler ran, or NULL.
const char *dwarf_unit_directory(Dwarf_Die *unit);
