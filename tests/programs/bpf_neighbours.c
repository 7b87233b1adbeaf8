// SPDX-License-Identifier: GPL-3.0-or-later
// Loads a BPF program, and a seccomp filter that the kernel puts right behind it. Prints a line,
// and then runs both until it is killed.
// With "hold NAME", it only loads a program of that name, and prints its id. With "run ID", it runs
// that program for a moment.
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LENGTH = 300
};

static long load_program(const char *name)
{
    static struct bpf_insn code[LENGTH];
    code[0] = (struct bpf_insn){.code = BPF_LDX | BPF_W | BPF_MEM, .src_reg = BPF_REG_1};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU | BPF_DIV | BPF_K, .imm = 3};
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    static union bpf_attr request = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = LENGTH};
    snprintf(request.prog_name, sizeof request.prog_name, "%s", name);
    request.insns = (uintptr_t)code;
    request.license = (uintptr_t) "GPL";
    return syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request);
}

// It works only on getppid(), and reads an argument, so that its answer cannot be cached.
static int install_filter(void)
{
    static struct sock_filter code[LENGTH] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
    };
    for (int i = 4; i < LENGTH - 1; i++)
        code[i] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_DIV | BPF_K, 3);
    code[LENGTH - 1] = code[2];
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH, code});
}

static __attribute__((noinline)) int run_program(long program)
{
    static char packet[64];
    static union bpf_attr request = {.test = {.data_size_in = sizeof packet, .repeat = 1000}};
    request.test.prog_fd = program;
    request.test.data_in = (uintptr_t)packet;
    return syscall(SYS_bpf, BPF_PROG_TEST_RUN, &request, sizeof request) == 0;
}

static __attribute__((noinline)) void run_filter(void)
{
    for (int i = 0; i < 1000; i++)
        getppid();
}

static int hold(const char *name)
{
    static struct bpf_prog_info info;
    static union bpf_attr request = {.info.info_len = sizeof info};
    request.info.bpf_fd = load_program(name);
    request.info.info = (uintptr_t)&info;
    if (syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof request) != 0)
        return 1;
    printf("%u\n", info.id);
    fflush(stdout);
    return pause();
}

static int run_by_id(const char *id)
{
    static union bpf_attr request;
    request.prog_id = strtoul(id, NULL, 10);
    long program = syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &request, sizeof request);
    for (int i = 0; i < 20; i++) {
        if (!run_program(program))
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return strcmp(argv[1], "hold") == 0 ? hold(argv[2]) : run_by_id(argv[2]);
    long program = load_program("neighbour");
    if (program < 0 || install_filter() != 0)
        return 1;
    puts("ready");
    fflush(stdout);
    while (run_program(program))
        run_filter();
    return 1;
}
