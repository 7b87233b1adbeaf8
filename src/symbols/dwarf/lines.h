// SPDX-License-Identifier: GPL-3.0-or-later
// Runs a unit's line program. libdw merges its sequences into one table, which mixes the rows of
// live code with those of code that the linker discarded or folded.
#pragma once

#include "unwind/cursor.h"

// The code from `start` to `end` is of this line.
struct line_row {
    uint64_t start, end;
    uint32_t file, line; // the file is an index into the unit's list
    // How its sequence began. That tells apart two functions at one address.
    uint32_t first_file, first_line;
};

typedef void line_visitor(void *context, const struct line_row *row);

// `program` starts at the program's header. Sequences that start below `code_start`, or at a
// linker's mark for discarded code, are left out. Returns false if it met damage.
bool line_program_run(struct cursor program, uint64_t code_start, line_visitor *visit,
                      void *context);

enum {
    MD5_SIZE = 16
};

// The checksum that DWARF 5 may have for a file in the unit's list, within `program`; or NULL.
const uint8_t *line_program_md5(struct cursor program, uint32_t file);
