// SPDX-License-Identifier: LGPL-3.0-or-later
// DWARF call frame information: .eh_frame and .debug_frame. All addresses are link-time ones.
#pragma once

#include "unwind/arch/arch.h"
#include "unwind/region.h"
#include "unwind/tables/result.h"

struct cfi_table {
    const struct arch *arch;
    struct region section;
    bool is_debug_frame;
    bool is_damaged; // so an address that it lacks may have been in it
    // FDEs in order of address: the linker's list in .eh_frame_hdr, or else our own.
    const uint8_t *header_pairs;
    uint64_t header_address;
    struct cfi_start *starts;
    size_t count;
};

// What the FDEs that share a CIE have in common.
struct cie {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t pointer_encoding;
    bool has_augmentation_data;
    bool is_signal_frame;
    struct cursor instructions;
};

struct fde {
    struct cie cie;
    uint64_t start, end;
    struct cursor instructions;
};

// Where .eh_frame_hdr says that .eh_frame is, or 0.
uint64_t cfi_header_target(const struct arch *arch, const struct region *header);
// Makes a table whose first three fields are set ready for lookups. `header` may be empty.
void cfi_table_index(struct cfi_table *table, const struct region *header);
void cfi_table_clear(struct cfi_table *table);

enum table_result cfi_find_fde(const struct cfi_table *table, uint64_t address, struct fde *fde);
// Where the first FDE above `address` starts, or UINT64_MAX.
uint64_t cfi_next_start(const struct cfi_table *table, uint64_t address);
// False if the instructions are damaged.
bool cfi_run(const struct cfi_table *table, const struct fde *fde, uint64_t address,
             struct rule *rule);
