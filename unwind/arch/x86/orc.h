// SPDX-License-Identifier: LGPL-3.0-or-later
// ORC, the unwind format of Linux on x86-64.
#pragma once

#include "unwind/rule.h"

// The values are stored in recordings.
enum orc_format {
    ORC_FORMAT_UNKNOWN,
    ORC_FORMAT_4_14,
    ORC_FORMAT_6_3,
    ORC_FORMAT_6_4,
    ORC_FORMAT_7_1,
    ORC_FORMAT_COUNT,
};

enum {
    ORC_ENTRY_SIZE = 6
};

// `header` is the contents of .orc_header, or NULL if there is none.
enum orc_format orc_identify(const uint8_t *header, size_t size, const char *release);

// An entry is its six bytes with the format in the top byte, so it is never 0.
static inline uint64_t orc_entry(enum orc_format format, int16_t sp_offset, int16_t bp_offset,
                                 uint16_t bits)
{
    return (uint64_t)format << 56 | (uint64_t)bits << 32 | (uint64_t)(uint16_t)bp_offset << 16 |
           (uint16_t)sp_offset;
}

// Whether the entry only says that nothing is known, as one does after each text section.
bool orc_is_gap(uint64_t entry);
// The entry as it applies to an interrupted address.
uint64_t orc_when_interrupted(uint64_t entry);
// Fills a zeroed rule. False if the entry is damaged.
bool orc_rule(uint64_t entry, struct rule *rule);
