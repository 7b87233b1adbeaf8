// SPDX-License-Identifier: GPL-3.0-or-later
// From a data address to its global variable, or else to its mapping.
#pragma once

#include "process/machine.h"

struct data_names;

// It must be freed before the binaries that it meets.
struct data_names *data_names_new(void);
void data_names_free(struct data_names *names);

// Raw bytes, which live as long as `names`; equal names are one pointer. NULL if nothing is known
// to lie at the address.
const char *data_names_find(struct data_names *names, const struct task *task, uint64_t address);
