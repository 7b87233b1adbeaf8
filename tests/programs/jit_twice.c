// SPDX-License-Identifier: GPL-3.0-or-later
// Generates code twice at one address, and announces it in a jitdump file or, given an argument, in
// a perf map. The first function faults on 30 pages, and the second on 10.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __aarch64__
static const uint32_t code[] = {0x3900001f, 0xd65f03c0}; // strb wzr, [x0]; ret
#else
static const uint8_t code[] = {0xc6, 0x07, 0x01, 0xc3}; // movb $1, (%rdi); ret
#endif

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

static FILE *open_dump(void)
{
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "w+");
    fwrite((uint32_t[]){0x4A695444, 1, 40, 0, 0, getpid()}, 24, 1, dump);
    fwrite((uint64_t[]){now(), 0}, 16, 1, dump);
    (void)!mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
    return dump;
}

static void announce_in_dump(FILE *dump, const char *name, uint64_t address)
{
    fwrite((uint32_t[]){0, 56 + strlen(name) + 1 + sizeof code}, 8, 1, dump);
    fwrite((uint64_t[]){now(), 0, address, address, sizeof code, 0}, 48, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, sizeof code, 1, dump);
}

static void run(void (*function)(char *), size_t pages)
{
    char *memory = mmap(NULL, pages << 12, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    usleep(50000); // lets the recorder empty a small ring
    for (size_t page = 0; page < pages; page++)
        function(memory + (page << 12));
}

int main(int argc, char **argv __attribute__((unused)))
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *file = argc > 1 ? fopen(path, "w") : open_dump();
    char *buffer =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(buffer, code, sizeof code);
    __builtin___clear_cache(buffer, buffer + sizeof code);
    for (int round = 0; round < 2; round++) {
        const char *name = round ? "second function" : "first function";
        if (argc > 1)
            fprintf(file, "%lx %zx %s\n", (uintptr_t)buffer, sizeof code, name);
        else
            announce_in_dump(file, name, (uintptr_t)buffer);
        run((void (*)(char *))buffer, round ? 10 : 30);
    }
    printf("%d\n", getpid());
    return fclose(file);
}
