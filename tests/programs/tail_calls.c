// SPDX-License-Identifier: GPL-3.0-or-later
// Each case_ function reaches, by tail calls, a function that faults on a fresh page. With
// -DLIBRARY this is the library that some of them pass through.
#include <stddef.h>

#ifdef __clang__
#define FUNCTION __attribute__((noinline, used))
#else
#define FUNCTION __attribute__((noipa, used))
#endif

void *memset(void *bytes, int value, size_t size);
void library_entry(char *page);
void library_touch(char *page);
void library_fill(char *page);
void library_variant(char *page);
void library_either(char *page);

static volatile int trail; // keeps the functions from being merged
static volatile size_t size = 64;

#ifdef LIBRARY
FUNCTION void library_touch(char *page)
{
    *page = 1;
}

FUNCTION void library_entry(char *page)
{
    trail = 1;
    library_touch(page);
}

FUNCTION void library_fill(char *page)
{
    memset(page, 1, size);
}

FUNCTION static void variant(char *page)
{
    trail = 2;
    library_touch(page);
}

FUNCTION static void *pick_variant(void)
{
#ifdef __x86_64__
    __builtin_cpu_init();
#endif
    return variant;
}

FUNCTION static void unused_variant(char *page)
{
    trail = 3;
    library_touch(page);
}

// It names one function, and in a shared library loads the other from the GOT.
FUNCTION static void *pick_either(void)
{
    return size == 1 ? unused_variant : library_touch;
}

void library_variant(char *page) __attribute__((ifunc("pick_variant")));
void library_either(char *page) __attribute__((ifunc("pick_either")));
#else
static volatile int is_left = 1;

FUNCTION static void touch(char *page)
{
#ifdef KEEPS_FRAME
    trail = __builtin_frame_address(0) != NULL;
    __asm__ volatile("" ::: "memory");
#endif
    *page = 1;
}

#define JUMP(name, callee)                \
    FUNCTION static void name(char *page) \
    {                                     \
        trail = __LINE__;                 \
        callee(page);                     \
    }

#define FORK(name, left, right)           \
    FUNCTION static void name(char *page) \
    {                                     \
        if (is_left)                      \
            left(page);                   \
        else                              \
            right(page);                  \
    }

JUMP(third, touch)
JUMP(second, third)
JUMP(first, second)

JUMP(join, touch)
JUMP(left, join)
JUMP(right, join)
FORK(split, left, right)

FUNCTION static void elsewhere(char *page)
{
    trail = page != NULL;
}
FORK(sorter, third, elsewhere)

static void (*volatile hook)(char *) = third;
JUMP(by_pointer, hook)
FORK(pointer_or_not, hook, second)

static inline void via_left(char *page)
{
    trail = 2;
    left(page);
}

static inline void via_right(char *page)
{
    trail = 3;
    right(page);
}
FORK(inlines_both, via_left, via_right)
JUMP(inlines_one, via_left)

static void even(char *page);

FUNCTION static void odd(char *page)
{
    if (trail++ > 100)
        touch(page);
    else
        even(page);
}

FUNCTION static void even(char *page)
{
    trail++;
    odd(page);
}

FUNCTION __attribute__((cold)) static void seldom(char *page)
{
    page[1] = 1;
}
FORK(with_cold_part, seldom, elsewhere)

FUNCTION static void with_switch(char *page)
{
    switch (is_left) {
    case 0:
        trail = 7;
        break;
    case 1:
        third(page);
        break;
    case 2:
        trail += 5;
        break;
    case 3:
        trail *= 3;
        break;
    case 4:
        trail ^= 9;
        break;
    case 5:
        trail -= is_left;
        break;
    }
}

FUNCTION static void fill(char *page)
{
    memset(page, 1, size);
}
JUMP(to_library, library_entry)
JUMP(past_library, library_fill)

// The pointer has to be kept in the frame, as it is where libc calls main.
FUNCTION static void call_spilled(char *page, void (*function)(char *))
{
    void (*volatile kept)(char *) = function;
    kept(page);
    trail = 4;
}

FUNCTION static void spilled(char *page)
{
    call_spilled(page, first);
}

FUNCTION __attribute__((cold)) static void warn(void)
{
    trail = 8;
}

FUNCTION static void call_when_cold(char *page, void (*function)(char *))
{
    void (*volatile kept)(char *) = function;
    if (is_left) {
        warn();
        kept(page);
    }
    elsewhere(page);
    trail = 9;
}

FUNCTION static void spilled_cold(char *page)
{
    call_when_cold(page, third);
}

// By the time of the fault, the pointer in this frame names a function that has not run.
struct machine {
    void (*state)(struct machine *, char *);
};

FUNCTION static void next_state(struct machine *machine, char *page)
{
    machine->state = NULL;
    touch(page);
}

FUNCTION static void first_state(struct machine *machine, char *page)
{
    machine->state = next_state;
    touch(page);
}

static void (*volatile start)(struct machine *, char *) = first_state;

FUNCTION static void changed(char *page)
{
    struct machine machine = {start};
    __asm__ volatile("" : "+m"(machine));
    machine.state(&machine, page);
    trail = 5;
}

// The slot is given the next function before the call of this one.
FUNCTION static void call_and_replace(char *page, void (*function)(char *))
{
    void (*volatile kept)(char *) = function, (*now)(char *) = kept;
    kept = first;
    now(page);
    trail = 6;
}

FUNCTION static void replaced(char *page)
{
    call_and_replace(page, touch);
}

// This is computed as a switch's destination is.
static volatile size_t distance = 1;

FUNCTION static void add_or_not(char *page, size_t base, size_t offset)
{
    if (offset)
        ((void (*)(char *))(base + offset))(page);
    else
        third(page);
}

FUNCTION static void sum(char *page)
{
    add_or_not(page, (size_t)touch - distance, distance);
}

JUMP(to_variant, library_variant)
JUMP(to_either, library_either)

// clang-format off
#define CASES(X)                                                                                 \
    X(third) X(first) X(split) X(sorter) X(by_pointer) X(pointer_or_not) X(hook) X(inlines_both) \
    X(inlines_one) X(even) X(with_cold_part) X(with_switch) X(fill) X(to_library)                \
    X(past_library) X(library_entry) X(spilled) X(spilled_cold) X(changed) X(replaced) X(sum)    \
    X(to_variant) X(to_either)
// clang-format on

#define DEFINE(name)                             \
    FUNCTION static void case_##name(char *page) \
    {                                            \
        name(page);                              \
        trail = 0;                               \
    }
CASES(DEFINE)

int main(void)
{
    static _Alignas(4096) char pages[32][4096];
    size_t count = 0;
#define RUN(name) case_##name(pages[count++]);
    CASES(RUN)
    return 0;
}
#endif
