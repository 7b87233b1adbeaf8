// SPDX-License-Identifier: GPL-3.0-or-later
// Storing a chain and loading it again.
#include "stacks/chain.h"
#include "tests/unit/unit.h"

enum {
    FRAMES = 700,
    KERNEL_FRAMES = 5,
};

struct frames {
    uint64_t addresses[FRAMES];
    uint8_t methods[FRAMES];
};

static struct chain round_trip(size_t room, struct frames *loaded)
{
    struct frames frames;
    for (int i = 0; i < FRAMES; i++) {
        frames.addresses[i] = 0x1000 + i;
        frames.methods[i] = i < 20 ? i % UNSPOOL_METHOD_COUNT : UNSPOOL_METHOD_CFI;
    }
    struct chain chain = {frames.addresses, frames.methods,    FRAMES,
                          KERNEL_FRAMES,    UNSPOOL_STOP_ROOT, UNSPOOL_STOP_OTHER_STACK};
    g_autoptr(GByteArray) field = g_byte_array_new();
    g_autoptr(GByteArray) trailer = g_byte_array_new();
    chain_store(&chain, room, field, trailer);
    assert_true(field->len + trailer->len >= 16 && field->len + trailer->len <= room);
    assert_int_equal(trailer->len % 8, 0);

    struct sample sample = {
        .callchain = cursor_over(field->data, field->len),
        .trailer = cursor_over(trailer->data, trailer->len),
    };
    uint64_t entries = cursor_u64(&sample.callchain);
    assert_int_equal(entries * 8, cursor_left(&sample.callchain));
    struct unspool_trace trace = {
        .addresses = loaded->addresses, .methods = loaded->methods, .capacity = FRAMES};
    assert_true(chain_load(&sample, &trace, &chain));
    assert_memory_equal(loaded->addresses, frames.addresses, chain.count * 8);
    assert_memory_equal(loaded->methods, frames.methods, chain.count);
    return chain;
}

static void a_chain_keeps_its_frames_methods_and_reasons(void **state G_GNUC_UNUSED)
{
    struct frames loaded;
    struct chain chain = round_trip(60000, &loaded);
    assert_int_equal(chain.count, FRAMES);
    assert_int_equal(chain.kernel_count, KERNEL_FRAMES);
    assert_int_equal(chain.kernel_stop, UNSPOOL_STOP_ROOT);
    assert_int_equal(chain.user_stop, UNSPOOL_STOP_OTHER_STACK);
}

static void a_chain_that_does_not_fit_says_so(void **state G_GNUC_UNUSED)
{
    for (size_t room = 56; room < FRAMES * 8; room += 8) {
        struct frames loaded;
        struct chain chain = round_trip(room, &loaded);
        assert_true(chain.count >= 1 && chain.count < FRAMES);
        assert_int_equal(chain.user_stop, UNSPOOL_STOP_TOO_DEEP);
        assert_int_equal(chain.kernel_stop == UNSPOOL_STOP_TOO_DEEP, chain.count < KERNEL_FRAMES);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_keeps_its_frames_methods_and_reasons),
        cmocka_unit_test(a_chain_that_does_not_fit_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
