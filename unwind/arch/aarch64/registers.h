// SPDX-License-Identifier: LGPL-3.0-or-later
// DWARF register numbers, from the ABI.
#pragma once

enum aarch64_register {
    AARCH64_X0,
    AARCH64_FP = 29,
    AARCH64_LR,
    AARCH64_SP,
    AARCH64_PC,
};
