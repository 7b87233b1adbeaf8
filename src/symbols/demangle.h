// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

// The function that a symbol belongs to, as its source spells it, in a new string: demangled, and
// without a version or the suffixes that compilers give to pieces and clones.
char *demangle(const char *symbol);
