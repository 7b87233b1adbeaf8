// SPDX-License-Identifier: GPL-3.0-or-later
// Which gaps between a sample and a switch count as evidence that the thread stood still.
#include "capture/live/stack/promptness.h"
#include "tests/unit/unit.h"

// In nanoseconds, as on a virtual machine.
enum {
    USUAL = 20000,
    AFTER_A_SECOND_INTERRUPT = 35000,
    LONGEST = 80000,
    TICK = 1000000,
};

static bool accepts(struct promptness *promptness, uint64_t gap, unsigned registers)
{
    return promptness_accepts(promptness, 0,
                              &(struct departure){gap, true, .registers = registers});
}

static struct promptness calibrated(uint64_t usual, uint64_t longest)
{
    struct promptness promptness = {.longest_gap = longest};
    for (unsigned i = 0; i < 100; i++)
        assert_int_equal(accepts(&promptness, usual + i % 10 * usual / 100, REGISTERS_UNSEEN),
                         i >= 2);
    return promptness;
}

static void the_limit_follows_the_machine(void **state G_GNUC_UNUSED)
{
    for (uint64_t scale = 1; scale <= 100; scale *= 10) {
        struct promptness promptness = calibrated(USUAL * scale / 10, LONGEST * scale / 10);
        assert_true(accepts(&promptness, USUAL * scale * 14 / 100, REGISTERS_UNSEEN));
        assert_false(accepts(&promptness, AFTER_A_SECOND_INTERRUPT * scale / 10, REGISTERS_UNSEEN));
    }
}

// At 999 Hz, each sample is a microsecond closer to the next tick than the last one was.
static void a_drifting_tick_is_not_taken_for_the_usual_gap(void **state G_GNUC_UNUSED)
{
    for (unsigned prompt_in_ten = 0; prompt_in_ten < 10; prompt_in_ten += 3) {
        struct promptness promptness = {.longest_gap = LONGEST};
        for (uint64_t i = 0; i < 5000; i++) {
            uint64_t gap =
                AFTER_A_SECOND_INTERRUPT + (UINT64_C(6) * TICK - 500000 - i * 1000) % TICK;
            if (i % 10 < prompt_in_ten)
                accepts(&promptness, USUAL, REGISTERS_UNSEEN);
            else
                assert_false(accepts(&promptness, gap, REGISTERS_UNSEEN));
        }
    }
}

static void registers_outweigh_the_gap(void **state G_GNUC_UNUSED)
{
    struct promptness promptness = calibrated(USUAL, LONGEST);
    assert_false(accepts(&promptness, USUAL, REGISTERS_CHANGED));
    // A loop can come back to the same registers.
    assert_false(accepts(&promptness, TICK, REGISTERS_EQUAL));
    promptness.is_realtime = true;
    assert_true(accepts(&promptness, TICK, REGISTERS_EQUAL));
    assert_false(accepts(&promptness, TICK, REGISTERS_UNSEEN));
    // Its priority does not help a reader that was waiting for a lock when the sample came.
    promptness.ready_since = 1;
    assert_false(accepts(&promptness, TICK, REGISTERS_EQUAL));
}

static void
a_thread_that_blocked_has_run_unless_its_registers_say_otherwise(void **state G_GNUC_UNUSED)
{
    struct promptness promptness = calibrated(USUAL, LONGEST);
    struct departure departure = {.time = USUAL};
    assert_false(promptness_accepts(&promptness, 0, &departure));
    departure.registers = REGISTERS_EQUAL;
    assert_true(promptness_accepts(&promptness, 0, &departure));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_limit_follows_the_machine),
        cmocka_unit_test(a_drifting_tick_is_not_taken_for_the_usual_gap),
        cmocka_unit_test(registers_outweigh_the_gap),
        cmocka_unit_test(a_thread_that_blocked_has_run_unless_its_registers_say_otherwise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
