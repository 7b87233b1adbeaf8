// SPDX-License-Identifier: LGPL-3.0-or-later
// ORC, the unwind format of Linux on x86-64.
#pragma once

#include "unwind/arch/arch.h"

// The values are stored in recordings.
enum orc_format {
    ORC_FORMAT_UNKNOWN,
    ORC_FORMAT_4_14,
    ORC_FORMAT_6_3,
    ORC_FORMAT_6_4,
    ORC_FORMAT_7_1,
    ORC_FORMAT_COUNT,
};

extern const struct orc_operations x86_64_orc;

// Gives an enum orc_format.
unsigned orc_identify(const uint8_t *header, size_t size, const char *release);
