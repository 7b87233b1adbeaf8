// SPDX-License-Identifier: GPL-3.0-or-later
// Puts a deleted library together again from a process that has it mapped. Only root may open such
// a file. The image has the code, the unwind tables and the exported symbols, and none of the
// process's data.
#pragma once

#include "binaries/binaries.h"

// NULL if the mapping has gone or may not be read, or if the image would be larger than `limit`.
GBytes *memory_image_read(const struct file_identity *mapped, size_t limit);
