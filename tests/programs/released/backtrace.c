// SPDX-License-Identifier: LGPL-3.0-or-later
// Prints its own call chain with libunspool. A profiler does the same with registers and a stack
// that the kernel copied from another process.
//
//     cc backtrace.c $(pkg-config --cflags --libs unspool)
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <inttypes.h>
#include <libelf.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <ucontext.h>
#include <unistd.h>
#include <unspool.h>

enum {
    MAX_FILES = 32,
    MAX_FRAMES = 64,
};

struct file {
    const char *path;
    uint64_t load_bias;
    Elf *elf;
    struct unspool_mapping code;
};

struct files {
    struct file list[MAX_FILES];
    size_t count;
};

static int add_file(struct dl_phdr_info *info, __attribute__((unused)) size_t size, void *context)
{
    struct files *files = context;
    struct file *file = &files->list[files->count++];
    file->path = *info->dlpi_name ? info->dlpi_name : (const char *)getauxval(AT_EXECFN);
    file->load_bias = info->dlpi_addr;
    int fd = open(file->path, O_RDONLY);
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    file->code.module = unspool_module_open(file->elf, NULL);
    file->code.absence = UNSPOOL_STOP_FILE_MISSING;
    if (fd >= 0)
        close(fd);
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            file->code.start = file->load_bias + segment->p_vaddr;
            file->code.end = file->code.start + segment->p_memsz;
            file->code.offset = segment->p_offset;
        }
    }
    return files->count == MAX_FILES;
}

static const struct file *find_file(const struct files *files, uint64_t address)
{
    for (const struct file *file = files->list; file < files->list + files->count; file++)
        if (address >= file->code.start && address < file->code.end)
            return file;
    return NULL;
}

static bool find_mapping(void *context, uint64_t address, struct unspool_mapping *mapping)
{
    const struct file *file = find_file(context, address);
    if (file)
        *mapping = file->code;
    return file;
}

// Ordinary code needs only the stack and frame pointers. A profiler passes every register.
static void take_sample(const mcontext_t *context, struct unspool_sample *sample)
{
#if defined(__x86_64__)
    enum {
        FP = 6,
        SP = 7
    };
    sample->arch = UNSPOOL_ARCH_X86_64;
    sample->ip = context->gregs[REG_RIP];
    sample->registers[FP] = context->gregs[REG_RBP];
    sample->registers[SP] = context->gregs[REG_RSP];
#elif defined(__aarch64__)
    enum {
        FP = 29,
        SP = 31
    };
    sample->arch = UNSPOOL_ARCH_AARCH64;
    sample->ip = context->pc;
    sample->registers[FP] = context->regs[FP];
    sample->registers[SP] = context->sp;
#endif
    sample->known_registers = 1U << FP | 1U << SP;
    // The frames above ours stay as they are, so the stack can stand for its own copy. The kernel
    // put the program's path at its top.
    sample->stack = (const void *)sample->registers[SP];
    sample->stack_size = getauxval(AT_EXECFN) - sample->registers[SP];
}

static __attribute__((noinline)) void print_chain(struct unspool_walker *walker,
                                                  struct files *files)
{
    ucontext_t context;
    getcontext(&context);
    struct unspool_sample sample = {.size = sizeof sample};
    take_sample(&context.uc_mcontext, &sample);

    struct unspool_space space = {
        .size = sizeof space, .id = 1, .find = find_mapping, .context = files};
    uint64_t addresses[MAX_FRAMES];
    uint8_t methods[MAX_FRAMES];
    struct unspool_trace trace = {
        .addresses = addresses, .methods = methods, .capacity = MAX_FRAMES};
    enum unspool_stop stop = unspool_walk(walker, &space, &sample, &trace);

    for (size_t i = 0; i < trace.count; i++) {
        const struct file *file = find_file(files, addresses[i]);
        printf("%s+0x%" PRIx64 " (%s)\n", basename(file->path), addresses[i] - file->load_bias,
               unspool_method_name(methods[i]));
    }
    puts(unspool_stop_name(stop));
}

int main(void)
{
    struct unspool_walker *walker = unspool_walker_new();
    if (!walker)
        return 1;
    struct files files = {0};
    elf_version(EV_CURRENT);
    dl_iterate_phdr(add_file, &files);

    print_chain(walker, &files);

    unspool_walker_free(walker);
    for (size_t i = 0; i < files.count; i++) {
        unspool_module_close(files.list[i].code.module);
        elf_end(files.list[i].elf);
    }
    return 0;
}
