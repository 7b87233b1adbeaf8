// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <stdbool.h>

// The function that a symbol belongs to, as its source spells it, in a new string: demangled, and
// without a version or the suffixes that compilers give to pieces and clones.
char *demangle(const char *symbol);
// Those suffixes, such as ".part.0.cold", as the end of `symbol`.
const char *symbol_suffixes(const char *symbol);
// Whether it is a symbol of C++ or Rust.
bool symbol_is_mangled(const char *symbol);
// Whether `name` is the demangled name `full`, or that without its return type, its parameters or
// both.
bool name_is_core_of(const char *name, const char *full);
// Ends a list of folded functions that is not complete.
#define UNNAMED_TWINS "others"
// One name for functions that were folded, as in "hash_apples | hash_pears". `names` ends with
// NULL. The caller frees it.
char *join_folded_names(const char *const *names);
