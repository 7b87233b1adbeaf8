// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/kernel/bpf_sizes.h"

#include "base/clock.h"

#include <glib.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

enum {
    FUNCTIONS_MAX = 256 // the kernel's limit for one program
};

static int call_bpf(enum bpf_cmd command, union bpf_attr *request)
{
    return (int)syscall(SYS_bpf, command, request, sizeof *request);
}

// The kernel refuses a request with anything but zeros past the fields that it needs.
static union bpf_attr *blank(union bpf_attr *request)
{
    return memset(request, 0, sizeof *request);
}

static void add_program(struct bpf_sizes *sizes, uint32_t id)
{
    union bpf_attr request;
    blank(&request)->prog_id = id;
    OWNED_FD program = call_bpf(BPF_PROG_GET_FD_BY_ID, &request);

    uint64_t starts[FUNCTIONS_MAX] = {0};
    uint32_t lengths[FUNCTIONS_MAX] = {0};
    struct bpf_prog_info info = {
        .nr_jited_ksyms = FUNCTIONS_MAX,
        .jited_ksyms = (uintptr_t)starts,
        .nr_jited_func_lens = FUNCTIONS_MAX,
        .jited_func_lens = (uintptr_t)lengths,
    };
    blank(&request)->info.bpf_fd = program;
    request.info.info_len = sizeof info;
    request.info.info = (uintptr_t)&info;
    if (program < 0 || call_bpf(BPF_OBJ_GET_INFO_BY_FD, &request) != 0)
        return;
    // The kernel's figure includes the time that the machine was suspended.
    uint64_t age = clock_now(CLOCK_BOOTTIME) - info.load_time, now = clock_now(CLOCK_MONOTONIC);
    for (size_t i = 0; i < FUNCTIONS_MAX && starts[i]; i++)
        idmap_intern(
            &sizes->by_start, starts[i], 0,
            vec_push(&sizes->functions, (struct bpf_function){lengths[i], now - MIN(now, age)}));
}

void bpf_sizes_read(struct bpf_sizes *sizes)
{
    union bpf_attr request;
    for (blank(&request); call_bpf(BPF_PROG_GET_NEXT_ID, &request) == 0;
         request.start_id = request.next_id)
        add_program(sizes, request.next_id);
}

void bpf_sizes_clear(struct bpf_sizes *sizes)
{
    idmap_clear(&sizes->by_start);
    vec_free(&sizes->functions);
}

uint32_t bpf_sizes_find(const struct bpf_sizes *sizes, uint64_t start, uint64_t time)
{
    uint32_t index = idmap_find(&sizes->by_start, start, 0);
    const struct bpf_function *function = index == NO_ID ? NULL : &sizes->functions.items[index];
    return function && function->load_time <= time ? function->size : 0;
}
