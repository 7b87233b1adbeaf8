// SPDX-License-Identifier: GPL-3.0-or-later
// Each use_NAME faults on fresh pages within the C library's NAME. Build it with -fno-builtin.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wchar.h>

enum {
    SIZE = 4 << 12
};

static char text[SIZE];
static volatile size_t sink;

static void *fresh(void)
{
    return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

#define FAMILIES(EACH)                   \
    EACH(memcpy, fresh(), text, SIZE)    \
    EACH(memmove, fresh(), text, SIZE)   \
    EACH(mempcpy, fresh(), text, SIZE)   \
    EACH(memset, fresh(), 1, SIZE)       \
    EACH(wmemset, fresh(), 1, SIZE / 4)  \
    EACH(memcmp, fresh(), fresh(), SIZE) \
    EACH(memchr, fresh(), 1, SIZE)       \
    EACH(strlen, fresh())                \
    EACH(strchr, fresh(), 1)             \
    EACH(strcmp, fresh(), text)          \
    EACH(strcpy, fresh(), text)          \
    EACH(strncpy, fresh(), text, SIZE - sink % 2)

#define DEFINE(name, ...)                                  \
    static __attribute__((noinline)) void use_##name(void) \
    {                                                      \
        sink = (size_t)name(__VA_ARGS__);                  \
    }
FAMILIES(DEFINE)

int main(void)
{
    memset(text, 'x', SIZE - 1);
    // The pauses let the recorder empty a small ring.
#define CALL(name, ...) usleep(10000), use_##name();
    FAMILIES(CALL)
    return 0;
}
