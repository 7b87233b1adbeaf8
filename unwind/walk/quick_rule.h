// SPDX-License-Identifier: LGPL-3.0-or-later
// The common rule in eight bytes: the return address and perhaps the frame pointer are saved in a
// frame that ends a fixed distance above the stack pointer or the frame pointer.
#pragma once

#include "unwind/arch/arch.h"

struct quick_rule {
    // All from the base register. Both slots lie wholly below the CFA.
    uint16_t cfa_offset; // 0 if the rule does not fit this form
    uint16_t return_offset;
    uint16_t fp_offset;
    uint8_t method;
    bool is_fp_based : 1;
    bool restores_fp : 1;
};

struct quick_rule quick_rule_from(const struct rule *rule, const struct arch *arch);
