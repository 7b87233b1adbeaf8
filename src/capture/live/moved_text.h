// SPDX-License-Identifier: GPL-3.0-or-later
// Some programs copy their code into huge pages, and put those at the code's own address. The
// kernel then knows it only as anonymous memory.
#pragma once

#include "base/procfs.h"

// Where such memory is, byte for byte, the code that a neighbouring file would have there, this
// makes it a mapping of that file. Those are added at the end. Returns how many there are.
size_t moved_text_restore(int32_t pid, int32_t tid, proc_maps *maps);
