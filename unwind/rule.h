// SPDX-License-Identifier: LGPL-3.0-or-later
// A rule says how to get from the registers at one address to those of the caller. Every source of
// unwind information yields this one form.
#pragma once

#include "unspool.h"

// In place of a stop reason: all is well so far.
#define STOP_NONE UNSPOOL_STOP_COUNT

enum location_kind {
    LOCATION_SAME,          // the caller's value is still in the register
    LOCATION_UNDEFINED,     // it is lost
    LOCATION_VALUE,         // base + offset
    LOCATION_MEMORY,        // *(base + offset) + addend
    LOCATION_EXPRESSION,    // the result of a DWARF expression
    LOCATION_AT_EXPRESSION, // the word that the result points to
};

// As a base: the canonical frame address. Other bases are the callee's registers by DWARF number.
enum {
    BASE_CFA = UNSPOOL_REGISTER_COUNT
};

struct location {
    uint8_t kind; // enum location_kind
    uint8_t base;
    uint16_t expression_size;
    int32_t offset;
    union {
        int64_t addend;
        const uint8_t *expression;
    };
};

// What a rule does. The first is zero, and so is LOCATION_SAME: build a rule from {0}.
enum rule_kind {
    RULE_CALL,         // leads to a return address
    RULE_SIGNAL,       // leads to an interrupted address, perhaps on another stack
    RULE_KERNEL_ENTRY, // the same, but a root if the kernel was entered from user mode
    RULE_KERNEL_TRAP,  // as RULE_KERNEL_ENTRY, but leads to a return address
    RULE_SWITCH,       // a RULE_CALL on the stack that the function came from; see `stack_switch`
    RULE_UNSAFE,       // a RULE_CALL that may mislead: it ends in `stop` unless a quirk gets past
    RULE_UNKNOWN,      // nothing describes this address, so frame pointers are the last resort
    RULE_STOP,         // the walk ends here, for the reason in `stop`
};

enum {
    SWITCH_LOADS_MAX = 3,
    SWITCH_NO_DEPTH = -1,
};

// Where a function that has moved to another stack keeps its old stack pointer. Start with the
// register `base`; for each load, add an offset and take the word there. If it has kept the
// distance from the top of that stack, subtract the word at `depth_offset` in its frame.
struct stack_switch {
    uint8_t base, load_count;
    int16_t depth_offset;
    int32_t offsets[SWITCH_LOADS_MAX];
};

struct rule {
    uint8_t kind;   // enum rule_kind
    uint8_t method; // enum unspool_method
    uint8_t stop;   // enum unspool_stop
    // Parent and child both return from `clone` here. The child, whose result is zero, has no
    // caller.
    bool is_root_in_child;
    int8_t address_shift; // brings the frame's address into a trampoline that it lies just outside
    // From CFI: how far the function has moved the stack pointer below the CFA so far, at most. A
    // slot further down was not pushed, but lies in the red zone.
    uint16_t deepest_frame;
    struct location cfa;
    struct location return_address; // LOCATION_UNDEFINED makes a root
    // Unless it has a location of its own, the caller's stack pointer is the CFA.
    struct location registers[UNSPOOL_REGISTER_COUNT];
    struct stack_switch stack_switch;
};

static inline struct location location_value(unsigned base, int32_t offset)
{
    return (struct location){.kind = LOCATION_VALUE, .base = base, .offset = offset};
}

static inline struct location location_memory(unsigned base, int32_t offset)
{
    return (struct location){.kind = LOCATION_MEMORY, .base = base, .offset = offset};
}

static inline struct location location_undefined(void)
{
    return (struct location){.kind = LOCATION_UNDEFINED};
}

static inline void rule_set_stop(struct rule *rule, enum unspool_stop stop)
{
    *rule = (struct rule){.kind = RULE_STOP, .stop = stop};
}

static inline bool rule_is_root(const struct rule *rule)
{
    if (rule->kind == RULE_STOP)
        return rule->stop == UNSPOOL_STOP_ROOT;
    return rule->return_address.kind == LOCATION_UNDEFINED;
}

// Such a rule gives no caller. It says where the same function goes on, in place of the return
// address, and what the registers hold there. The rule at that address then gives the caller.
static inline bool rule_is_jump(const struct rule *rule)
{
    return rule->kind == RULE_UNKNOWN && rule->return_address.kind != LOCATION_SAME;
}

// Whether the caller that it gives has to be checked.
static inline bool rule_is_inferred(const struct rule *rule)
{
    return rule->kind == RULE_UNKNOWN ||
           (rule->kind == RULE_CALL && rule->method == UNSPOOL_METHOD_ANALYSIS);
}
