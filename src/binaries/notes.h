// SPDX-License-Identifier: GPL-3.0-or-later
// What a recording must hold of a binary, as the payloads of NOTE_VDSO and NOTE_FILE.
#pragma once

#include "binaries/binaries.h"

// A writer returns false if there is nothing to tell.
bool binary_write_vdso_note(struct binary *binary, GByteArray *payload);
bool binary_write_file_note(struct binary *binary, GByteArray *payload);
void binaries_read_vdso_note(struct binaries *binaries, struct cursor payload);
void binaries_read_file_note(struct binaries *binaries, struct cursor payload);
