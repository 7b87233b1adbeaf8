// SPDX-License-Identifier: GPL-3.0-or-later
// While recording, an original may be deleted or overwritten, and its file system unmounted, at any
// moment. So we copy it, and neither map it nor hold it open. Safe from any thread.
#pragma once

#include "base/error.h"
#include "binaries/binaries.h"

// A file has just been mapped. Copies it into memory if it may be gone before a sample needs it.
// Returns false if it was known already.
bool binaries_catch(struct binaries *binaries, const struct file_identity *identity);

// Copies the file to the cache, with any debug file that is not the system's.
MUST_CHECK struct error *binary_keep(struct binary *binary);
// That copy of the file itself, or -1.
int binary_open_kept(struct binary *binary);

// A handle for unwinding, with the memory that it reads. Zero is none.
struct loaded_elf {
    Elf *elf;
    void *memory; // or NULL
};

// These serve for reading a recording too. Clear the result before the set is freed.
struct loaded_elf binary_load(struct binary *binary);
struct loaded_elf binary_load_debug_file(struct binary *binary);
void loaded_elf_clear(struct loaded_elf *loaded);
