// Two callers take turns above stacks that the kernel's copy does not cover. Each has a leaf of its
// own, which takes one page fault, so every sample carries its truth.
//
// Usage: beyond_copy CASE TURNS. After so many turns it goes on until its input ends, and then
// reports what it has noticed.
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum {
    LEVELS = 30,
    MIB = 1 << 20,
};

static void (*volatile leaf)(void), (*volatile descend)(void);
static volatile char *page;
static long turns_left, interrupted_waits;
static bool was_touched;

static inline __attribute__((always_inline)) void fault(char value)
{
    madvise((void *)page, 1, MADV_DONTNEED);
    *page = value;
}

KEEP void first_leaf(void)
{
    fault(1);
}

KEEP void second_leaf(void)
{
    fault(2);
}

KEEP void recurse(int levels) // NOLINT(misc-no-recursion)
{
    char buffer[12000];
    memset(buffer, 1, sizeof buffer);
    USE(buffer);
    if (levels > 1)
        recurse(levels - 1);
    else
        leaf();
    USE(buffer);
}

KEEP void deep(void)
{
    recurse(LEVELS);
    USE(0);
}

static bool is_resident(char *address)
{
    unsigned char state = 0;
    mincore(address - (unsigned long)address % sysconf(_SC_PAGESIZE), 1, &state);
    return state & 1;
}

KEEP void sparse(void)
{
    char buffer[3 * MIB];
    leaf();
    was_touched = is_resident(buffer + 32768);
}

KEEP void beyond_the_bound(void)
{
    char buffer[9 * MIB];
    buffer[0] = 0;
    USE(buffer);
    deep();
    USE(buffer);
}

KEEP void climb(int levels) // NOLINT(misc-no-recursion)
{
    if (levels > 1)
        climb(levels - 1);
    else
        leaf();
    USE(0);
}

// More than a record holds, and fewer than a chain does.
KEEP void many_frames(void)
{
    climb(12000);
    USE(0);
}

KEEP void on_signal(__attribute__((unused)) int number)
{
    leaf();
    USE(0);
}

KEEP void alternate_stack(void)
{
    raise(SIGUSR1);
    USE(0);
}

KEEP void first(void)
{
    leaf = first_leaf;
    descend();
    USE(0);
}

KEEP void second(void)
{
    leaf = second_leaf;
    descend();
    USE(0);
}

// A stop, as by ptrace, makes this wait fail even without a handler.
KEEP void take_turn(int epoll)
{
    first();
    second();
    interrupted_waits += epoll_wait(epoll, &(struct epoll_event){0}, 1, 1) < 0;
}

KEEP void take_turns(void)
{
    int epoll = epoll_create1(0);
    while (turns_left-- > 0 || poll(&(struct pollfd){.events = POLLIN}, 1, 0) == 0)
        take_turn(epoll);
}

KEEP void *thread_main(void *argument)
{
    take_turns();
    return argument;
}

KEEP void in_thread(size_t stack_size)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    pthread_create(&thread, &attributes, thread_main, NULL);
    pthread_join(thread, NULL);
}

// Its stack is a small part of a large mapping, which says nothing of where it ends.
KEEP void in_fiber(void)
{
    static char heap[32 * MIB];
    ucontext_t fiber, origin;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = heap, .ss_size = MIB};
    fiber.uc_link = &origin;
    makecontext(&fiber, take_turns, 0);
    swapcontext(&origin, &fiber);
}

KEEP void near_the_root(void)
{
    fault(3);
}

KEEP void shallow_then_deep(void)
{
    near_the_root();
    deep();
    USE(0);
}

// With zero for a return address, as the entry of a hand-made fiber has.
KEEP void bare_entry(void)
{
    ((void *volatile *)__builtin_frame_address(0))[1] = NULL;
    take_turns();
    _exit(0);
}

// The page above its stack is unused, holds data, or is inaccessible. The next one is resident.
KEEP void in_bare_fiber(const char *above)
{
    const size_t gap = sysconf(_SC_PAGESIZE);
    char *stack =
        mmap(NULL, MIB + 2 * gap, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack[MIB + gap] = 1;
    if (strcmp(above, "data") == 0)
        stack[MIB] = 1;
    if (strcmp(above, "guard") == 0)
        mprotect(stack + MIB, gap, PROT_NONE);
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = MIB};
    fiber.uc_link = NULL;
    makecontext(&fiber, bare_entry, 0);
    descend = shallow_then_deep;
    setcontext(&fiber);
}

static inline __attribute__((always_inline)) void spin(clock_t duration)
{
    for (clock_t end = clock() + duration; clock() < end;)
        for (int i = 0; i < 100000; i++)
            USE(0);
}

KEEP void after_touch(void)
{
    spin(CLOCKS_PER_SEC / 10);
}

// For a clock. The hole is within what the kernel copies.
KEEP void hole(void)
{
    char buffer[56000];
    memset(buffer + 40000, 0, sizeof buffer - 40000);
    for (; turns_left > 0 && !is_resident(buffer + 40000 - sysconf(_SC_PAGESIZE)); turns_left--)
        spin(CLOCKS_PER_SEC / 1000);
    was_touched = is_resident(buffer + 16384);
    after_touch();
    USE(buffer);
}

int main(int argc, char **argv)
{
    static char signal_stack[MIB];
    if (argc != 3)
        return 2;
    const char *name = argv[1];
    turns_left = strtol(argv[2], NULL, 10);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    descend = strcmp(name, "sparse") == 0             ? sparse
              : strcmp(name, "many_frames") == 0      ? many_frames
              : strcmp(name, "alternate_stack") == 0  ? alternate_stack
              : strcmp(name, "beyond_the_bound") == 0 ? beyond_the_bound
                                                      : deep;
    if (strcmp(name, "thread") == 0 || descend == beyond_the_bound)
        in_thread(descend == deep ? MIB : 16 * MIB);
    else if (strcmp(name, "fiber") == 0)
        in_fiber();
    else if (strncmp(name, "beneath_", strlen("beneath_")) == 0)
        in_bare_fiber(name + strlen("beneath_"));
    else if (strcmp(name, "hole") == 0)
        hole();
    else
        take_turns();
    printf("%ld interrupted waits, %s\n", interrupted_waits, was_touched ? "touched" : "untouched");
    return 0;
}
