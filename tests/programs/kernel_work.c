// SPDX-License-Identifier: GPL-3.0-or-later
// Usage: kernel_work TICKS FILE [filter]
// Spends its time in the kernel: in page faults of both modes, on the interrupt stack, in the
// driver of FILE, and with "filter" in code that the kernel generated.
#include "ticks.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

enum {
    PAGE = 4096,
    BLOCK_SIZE = 16 * PAGE,
    ROUNDS_MIN = 20, // so that a starved machine has page faults to sample too
};

static void require(int condition)
{
    if (!condition)
        abort();
}

static SEPARATE void fault_pages(int zeros)
{
    char *block = mmap(NULL, BLOCK_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(block != MAP_FAILED);
    for (int offset = 0; offset < BLOCK_SIZE / 2; offset += PAGE)
        block[offset] = 1;
    require(read(zeros, block + BLOCK_SIZE / 2, BLOCK_SIZE / 2) > 0);
    require(munmap(block, BLOCK_SIZE) == 0);
}

// What a closed pipe leaves behind is freed later, at the end of some timer interrupt.
static SEPARATE void leave_deferred_work(void)
{
    for (int i = 0; i < 8; i++) {
        int ends[2];
        require(pipe(ends) == 0 && close(ends[0]) == 0 && close(ends[1]) == 0);
    }
}

static SEPARATE void write_file(int file)
{
    static _Alignas(PAGE) char block[8 * BLOCK_SIZE];
    require(pwrite(file, block, sizeof block, 0) == sizeof block);
}

// A long filter that allows everything. It reads an argument, so its answer cannot be cached.
static void install_filter(void)
{
    static struct sock_filter code[BPF_MAXINSNS];
    code[0] =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args));
    for (int i = 1; i < BPF_MAXINSNS - 1; i++)
        code[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 3);
    code[BPF_MAXINSNS - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {BPF_MAXINSNS, code};
    require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

int main(int argc, char **argv)
{
    require(argc >= 3);
    int zeros = open("/dev/zero", O_RDONLY), file = open(argv[2], O_WRONLY | O_DIRECT);
    if (argc > 3)
        install_filter();
    start_ticks();
    for (int wanted = atoi(argv[1]), round = 0; ticks < wanted || round < ROUNDS_MIN; round++) {
        fault_pages(zeros);
        leave_deferred_work();
        write_file(file);
    }
    return 0;
}
