// SPDX-License-Identifier: GPL-3.0-or-later
// The symbol of a function such as memcpy marks only a resolver, which picks one of several
// variants when the program starts. The variants are the functions whose addresses the resolver
// loads.
#pragma once

#include "symbols/elf/image.h"

typedef VEC(const struct symbol *) symbol_list;

struct ifuncs;

// Borrows the image.
struct ifuncs *ifuncs_new(struct image *image);
void ifuncs_free(struct ifuncs *ifuncs);
DEFINE_OWNED(ifuncs)

// Appends the IFUNC symbols of which the function is a variant.
void ifuncs_find_owners(struct ifuncs *ifuncs, const struct extent *function, symbol_list *names);
// Appends those with a variant that goes on in this function's body, as mempcpy does in memcpy's.
void ifuncs_find_guests(struct ifuncs *ifuncs, const struct extent *function, symbol_list *names);
