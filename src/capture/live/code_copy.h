// SPDX-License-Identifier: GPL-3.0-or-later
// Reads generated code from the running target, as walks ask for it.
#pragma once

#include "process/live_target.h"

struct code_copier;

// Borrows the binaries.
struct code_copier *code_copier_new(struct binaries *binaries);
void code_copier_free(struct code_copier *copier);
struct live_target *code_copier_target(struct code_copier *copier);
