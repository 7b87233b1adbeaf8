// SPDX-License-Identifier: GPL-3.0-or-later
// What the cmocka tests of whole walks share.
#pragma once

#include "base/guard.h"
#include "toy_process.h"
#include "unit.h"

DEFINE_OWNED(toy)

#define assert_chain(toy, ...)                                              \
    do {                                                                    \
        const uint64_t chain[] = {__VA_ARGS__};                             \
        assert_int_equal((toy)->trace.count, sizeof chain / sizeof *chain); \
        assert_memory_equal((toy)->addresses, chain, sizeof chain);         \
    } while (0)

#define assert_stack_pointers(toy, ...)                                           \
    do {                                                                          \
        const uint64_t expected[] = {__VA_ARGS__};                                \
        assert_int_equal((toy)->trace.count, sizeof expected / sizeof *expected); \
        assert_memory_equal((toy)->stack_pointers, expected, sizeof expected);    \
    } while (0)

// Walks from `ip`. The rest are the lookup addresses that must follow it.
#define assert_walk(toy, stop, ip, ...)                              \
    do {                                                             \
        assert_string_equal(unspool_stop_name(toy_walk(toy, ip)),    \
                            unspool_stop_name(UNSPOOL_STOP_##stop)); \
        assert_chain(toy, ip, __VA_ARGS__);                          \
    } while (0)

#define TEST(name) static void name(__attribute__((unused)) void **state)
