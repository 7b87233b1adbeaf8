// chains CASE: spins beneath one known chain of calls. tests/e2e/test_chains.py has the chains.
#include "spin.h"

#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    MILLISECONDS = 100,
    THREADS = 25,
};

static volatile int one = 1;
static char spare_stack[1 << 17];

FRAME static void fill(void *memory, size_t size)
{
    memset(memory, one, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

FRAME static void work(void)
{
    spin(MILLISECONDS);
    KEEP_FRAME();
}

FRAME static void in_fork(void)
{
    if (fork() == 0) {
        work();
        _exit(0);
    }
    wait(NULL);
}

FRAME static void in_vfork(void)
{
    if (vfork() == 0) {
        work(); // NOLINT(clang-analyzer-unix.Vfork): it writes only below the parent's frames
        _exit(0);
    }
    wait(NULL);
}

static void *thread_main(void *result)
{
    spin(2 * MILLISECONDS / THREADS);
    KEEP_FRAME();
    return result;
}

FRAME static void in_threads(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, thread_main, NULL) != 0)
            abort();
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

// Returns where the library was.
static inline __attribute__((always_inline)) void *run_plugin(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    void (*function)(int) = library ? dlsym(library, name) : NULL;
    Dl_info place;
    if (!function || !dladdr(function, &place))
        abort();
    function(MILLISECONDS);
    dlclose(library);
    return place.dli_fbase;
}

FRAME static void *load_first(void)
{
    return run_plugin("./first.so", "first");
}

FRAME static void *load_second(void)
{
    return run_plugin("./second.so", "second");
}

FRAME static void in_plugins(void)
{
    if (load_first() != load_second())
        abort();
}

static volatile sig_atomic_t handled;

// Loops until a signal has come and gone.
FRAME static void interrupted(int number, int timer, void (*handler)(int), int flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    setitimer(timer, &(struct itimerval){.it_value.tv_usec = 2000}, NULL);
    while (!handled)
        continue;
}

static void on_signal(int number)
{
    work();
    handled = number;
}

static void on_outer_signal(int number)
{
    interrupted(SIGPROF, ITIMER_PROF, on_signal, 0);
    handled = number;
}

FRAME static void in_signal(void)
{
    interrupted(SIGVTALRM, ITIMER_VIRTUAL, on_signal, 0);
    KEEP_FRAME();
}

FRAME static void in_nested_signals(void)
{
    interrupted(SIGVTALRM, ITIMER_VIRTUAL, on_outer_signal, SA_SIGINFO);
    KEEP_FRAME();
}

FRAME static void on_alternate_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    interrupted(SIGVTALRM, ITIMER_VIRTUAL, on_signal, SA_ONSTACK);
    KEEP_FRAME();
}

FRAME static void in_vdso(void)
{
    struct timespec now;
    for (long end = thread_milliseconds() + MILLISECONDS; thread_milliseconds() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static int compare(const void *left, const void *right)
{
    work();
    return *(const int *)left - *(const int *)right;
}

FRAME static void in_callback(void)
{
    int numbers[] = {2, one};
    qsort(numbers, 2, sizeof *numbers, compare);
    KEEP_FRAME();
}

FRAME __attribute__((noreturn)) static void never_returns(void)
{
    work();
    _exit(0);
}

FRAME static void ends_in_call(void)
{
    never_returns();
}

FRAME __attribute__((cold)) static void rarely_called(void)
{
    work();
    KEEP_FRAME();
}

FRAME static void with_cold_part(void)
{
    char buffer[200];
    fill(buffer, sizeof buffer);
    if (one) {
        rarely_called();
        fill(buffer, 1);
    }
    fill(buffer, 2);
}

FRAME static void with_alloca(void)
{
    fill(alloca(1000 * one), 1000);
    work();
    KEEP_FRAME();
}

FRAME static void realigned(void)
{
    _Alignas(64) char fixed[64];
    char variable[100 * one];
    fill(fixed, sizeof fixed);
    fill(variable, sizeof variable);
    work();
    KEEP_FRAME();
}

FRAME static void large_frame(int count)
{
    char buffer[30000];
    fill(buffer, sizeof buffer);
    if (count > 1)
        large_frame(count - 1);
    else
        work();
    KEEP_FRAME();
}

FRAME static void in_large_frames(void)
{
    large_frame(2 * one);
    KEEP_FRAME();
}

FRAME static void deeper_than_the_copy(void)
{
    large_frame(3 * one);
    KEEP_FRAME();
}

FRAME static void untouched_frame(void)
{
    char buffer[50000];
    fill(buffer, 1);
    work();
    KEEP_FRAME();
}

FRAME static void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        work();
    KEEP_FRAME();
}

FRAME static void in_recursion(void)
{
    recurse(2000 * one);
    KEEP_FRAME();
}

#ifdef __GLIBC__
static void coroutine(void)
{
    work();
    KEEP_FRAME();
}

FRAME static void in_coroutine(void)
{
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    swapcontext(&caller, &callee);
}
#endif

int main(int argc, char **argv)
{
#define CASE(function)                                 \
    if (argc > 1 && strcmp(argv[1], #function) == 0) { \
        function();                                    \
        return EXIT_SUCCESS;                           \
    }
    CASE(work)
    CASE(in_fork)
    CASE(in_vfork)
    CASE(in_threads)
    CASE(in_plugins)
    CASE(in_signal)
    CASE(in_nested_signals)
    CASE(on_alternate_stack)
    CASE(in_vdso)
    CASE(in_callback)
    CASE(ends_in_call)
    CASE(with_cold_part)
    CASE(with_alloca)
    CASE(realigned)
    CASE(in_large_frames)
    CASE(deeper_than_the_copy)
    CASE(untouched_frame)
    CASE(in_recursion)
#ifdef __GLIBC__
    CASE(in_coroutine)
#endif
    return EXIT_FAILURE;
}
