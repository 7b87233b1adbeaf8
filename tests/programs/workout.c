// Goes once through many shapes of frame and many parts of libc, to be
// single-stepped.
#include <alloca.h>
#include <dlfcn.h>
#include <math.h>
#include <regex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define APART __attribute__((noinline))

static volatile long sink;
static volatile int three = 3;

APART static void use(void *memory, size_t size)
{
    memset(memory, three, size);
    sink += ((volatile char *)memory)[size / 2];
}

APART static long fibonacci(long n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

APART static void with_alloca(int rounds)
{
    for (int i = 1; i <= rounds; i++)
        use(alloca(24 * i), 24 * i);
}

APART static void realigned(int size)
{
    _Alignas(64) char fixed[64];
    char variable[size];
    use(fixed, sizeof fixed);
    use(variable, size);
}

APART static void large_frame(void)
{
    char buffer[30000];
    use(buffer, 100);
}

APART static long many_arguments(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return a + b * c - d + e * f - g + fibonacci(h);
}

APART static double variadic(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    double sum = 0;
    while (count--)
        sum += sin(va_arg(arguments, double));
    va_end(arguments);
    return sum;
}

APART __attribute__((cold)) static void rarely(long n)
{
    sink += fibonacci(n);
}

APART static long dispatch(int kind, long n)
{
    switch (kind) {
    case 0:
        return fibonacci(n); // a tail call
    case 1:
        return many_arguments(n, sink, n + 2, sink, n + 4, sink, n + 6, n) + 1;
    case 2:
        with_alloca(three);
        return 2;
    case 3:
        realigned(10 * three);
        return 3;
    case 4:
        rarely(n);
        large_frame();
        return sink;
    case 5:
        return (long)variadic(2, (double)n, 0.5);
    default:
        return n;
    }
}

// Tail calls in many forms. The functions are visible, so that no compiler changes their shape.
APART long last_of_three(long n)
{
    return sink += n;
}

APART long second_of_three(long n)
{
    return last_of_three(n * sink);
}

APART long first_of_three(long n)
{
    return second_of_three(n + sink);
}

// clang -Os makes this one conditional jump.
APART long perhaps(long n)
{
    return n ? first_of_three(n) : 0;
}

APART long left_way(long n)
{
    return second_of_three(n ^ three);
}

APART long right_way(long n)
{
    return second_of_three(n | three);
}

APART long either_way(long n)
{
    return n & 1 ? left_way(n) : right_way(n);
}

APART long is_odd(long n);

APART long is_even(long n)
{
    sink++;
    return n ? is_odd(n - 1) : last_of_three(1);
}

APART long is_odd(long n)
{
    sink--;
    return n ? is_even(n - 1) : 0;
}

APART __attribute__((cold)) long seldom(long n)
{
    return last_of_three(-n);
}

APART long through_cold_part(long n)
{
    if (n == 4) {
        rarely(n);
        return seldom(n + sink);
    }
    return last_of_three(n);
}

APART long through_pointer(long (*function)(long), long n)
{
    return function(n + three);
}

APART long through_plt(const char *text)
{
    return strtol(text, NULL, 7 + three);
}

// As with -fno-plt, which clang has no attribute for.
#if __has_attribute(noplt)
__attribute__((noplt)) extern __typeof__(strtoul) strtoul;
#endif

APART unsigned long through_got(const char *text)
{
    return strtoul(text, NULL, 7 + three);
}

APART void *into_ifunc(void *to, const void *from)
{
    return memcpy(to, from, three);
}

APART static void make_tail_calls(void)
{
    static long (*volatile pointer)(long) = first_of_three;
    static const char *volatile number = "1234";
    char buffer[8];
    for (long n = three - 3; n < 2 * three; n++) {
        sink = first_of_three(n) + perhaps(n) + either_way(n) + through_cold_part(n);
        sink = is_even(n * n) + pointer(n) + through_pointer(pointer, n);
    }
    // Lazy binding happens the first time.
    for (int round = 1; round < three; round++) {
        sink = through_plt(number) + through_got(number);
        sink = *(unsigned char *)into_ifunc(buffer, number);
    }
}

static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

APART static void sort_and_format(int count)
{
    enum {
        WIDTH = 32
    };
    char(*lines)[WIDTH] = calloc(count, WIDTH);
    for (int i = 0; i < count; i++)
        snprintf(lines[i], WIDTH, "%.3g %x %s", pow(1.7, i * 5 % count), i, "text");
    qsort(lines, count, WIDTH, compare);
    sink += (long)strtod(lines[three], NULL);
    regex_t pattern;
    if (regcomp(&pattern, "[0-9]+ (t|x)e", REG_EXTENDED) != 0)
        abort();
    sink += regexec(&pattern, lines[three], 0, NULL, 0);
    regfree(&pattern);
    free(lines);
}

static void handle(int number)
{
    sink += fibonacci(three);
    if (number == SIGUSR1)
        raise(SIGUSR2);
}

static void handle_with_context(int number, siginfo_t *info, void *context)
{
    sink += number + (info != context);
}

// The tracer sends SIGURG at arbitrary instructions.
__attribute__((constructor)) static void catch_signals(void)
{
    struct sigaction plain = {.sa_handler = handle};
    struct sigaction with_context = {.sa_sigaction = handle_with_context, .sa_flags = SA_SIGINFO};
    sigaction(SIGURG, &plain, NULL);
    sigaction(SIGUSR1, &plain, NULL);
    sigaction(SIGUSR2, &with_context, NULL);
}

static void at_exit(void)
{
    sink += fibonacci(three);
}

APART __attribute__((noreturn)) static void finish(void)
{
    exit(EXIT_SUCCESS);
}

int main(void)
{
    atexit(at_exit);
    for (int i = 0; i < 7 * three; i++)
        sink += dispatch(i % 7, three + i / 7);
    make_tail_calls();
    sort_and_format(2 * three);
    raise(SIGUSR1);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
#ifndef STATIC
    void *library = dlopen("libresolv.so.2", RTLD_LAZY);
    if (!library || dlclose(library) != 0)
        abort();
#endif
    finish();
}
