// SPDX-License-Identifier: GPL-3.0-or-later
// A .dwp file packs the .dwo files of a program into one. libdw reads it only from version 0.191,
// and only beside the program. So this unpacks the .dwo file of a unit again.
#pragma once

#include "binaries/debug_sections.h"

// Whether it is a package, and lists the unit with this id. It reads only the index.
bool split_package_has_unit(Elf *elf, uint64_t id);
// Maps the file, which need not stay open.
struct debug_sections *split_package_open(int fd);
// A .dwo file in memory, or -1 if the package lacks the unit or is damaged.
int split_package_unpack(const struct debug_sections *package, uint64_t id);
