// SPDX-License-Identifier: GPL-3.0-or-later
// Holds the process model against the running processes. The kernel's records may have been lost,
// and it writes none for mremap().
#pragma once

#include "capture/live/snapshot.h"
#include "process/live_target.h"

struct mapping_checker;

// Its records are made like those of this snapshot.
struct mapping_checker *mapping_checker_new(const struct snapshot *model);
void mapping_checker_free(struct mapping_checker *checker);
struct mapping_oracle *mapping_checker_oracle(struct mapping_checker *checker);
