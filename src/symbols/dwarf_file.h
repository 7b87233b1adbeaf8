// SPDX-License-Identifier: GPL-3.0-or-later
// A libdw handle, for one thread, with the other files that its units refer to.
#pragma once

#include "symbols/image.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    Dwarf *dwarf; // NULL if the information is too damaged to open
    Elf *elf;
    GPtrArray *unpacked;           // the contents of compressed sections
    bool is_costly;                // another handle would unpack them all again
    char *directory;               // where the file really lies
    uint64_t code_start;           // linkers point the records of discarded code below this
    struct dwarf_file *supplement; // the file that dwz made, or NULL
    int supplement_fd;             // or -1
    bool lacks_supplement;
};

struct dwarf_file *dwarf_file_open(const struct image *image, bool want_lines);
void dwarf_file_free(struct dwarf_file *file);
DEFINE_OWNED(dwarf_file)

// Gives back the file's pages that have been touched. They return if they are needed again.
void dwarf_file_release_pages(const struct dwarf_file *file);

// The name of the .dwo file that holds the unit's entries, or NULL if it holds them itself.
const char *dwarf_unit_split_name(Dwarf_Die *unit);
// Where the compiler ran, or NULL.
const char *dwarf_unit_directory(Dwarf_Die *unit);
// Finds the unit's entries in its .dwo file, and that file's path unless `path` is NULL.
bool dwarf_file_find_split_unit(const struct dwarf_file *file, Dwarf_Die *unit, Dwarf_Die *split,
                                char **path);
