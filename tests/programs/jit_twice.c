// SPDX-License-Identifier: GPL-3.0-or-later
// Generates code twice at one address, and announces it in a jitdump file or, given an argument, in
// a perf map. The first function faults on 30 pages, and the second on 10. With
// -DMAIN_LEAVES, the main thread ends between the two.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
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

struct compiler {
    FILE *file;
    int writes_map;
    char *buffer;
};

static void generate(const struct compiler *compiler, const char *name, size_t pages)
{
    if (compiler->writes_map)
        fprintf(compiler->file, "%lx %zx %s\n", (uintptr_t)compiler->buffer, sizeof code, name);
    else
        announce_in_dump(compiler->file, name, (uintptr_t)compiler->buffer);
    run((void (*)(char *))compiler->buffer, pages);
}

static void *finish(void *argument)
{
    const struct compiler *compiler = argument;
    generate(compiler, "second function", 10);
    printf("%d\n", getpid());
    exit(fclose(compiler->file));
}

int main(int argc, char **argv __attribute__((unused)))
{
    static struct compiler compiler;
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    compiler.writes_map = argc > 1;
    compiler.file = compiler.writes_map ? fopen(path, "w") : open_dump();
    compiler.buffer =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(compiler.buffer, code, sizeof code);
    __builtin___clear_cache(compiler.buffer, compiler.buffer + sizeof code);
    generate(&compiler, "first function", 30);
#ifdef MAIN_LEAVES
    pthread_create(&(pthread_t){0}, NULL, finish, &compiler);
    pthread_exit(NULL);
#else
    finish(&compiler);
#endif
}
