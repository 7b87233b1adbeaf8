// SPDX-License-Identifier: GPL-3.0-or-later
// What is left of a chain when records of its process have been lost.
#pragma once

#include "process/machine.h"
#include "stacks/chain.h"

// Ends the chain before the first frame that may lie in other code than the task's space says. If
// the task may be running an unknown program, it loses its name too. Where the doubt is faint, the
// chain is only marked.
void chain_keep_certain(struct chain *chain, const struct sample *sample, struct task *task);
