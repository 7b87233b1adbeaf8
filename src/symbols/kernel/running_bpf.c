// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/kernel/running_bpf.h"

#include "base/clock.h"
#include "symbols/symbol_table.h"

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

static void add_program(struct running_bpf *bpf, uint32_t id)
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
        vec_push(&bpf->functions,
                 (struct bpf_function){starts[i], starts[i] + lengths[i], now - MIN(now, age), id});
}

// Programs are numbered in the order of their loading. Gives 0 after the last.
static uint32_t program_after(uint32_t id)
{
    union bpf_attr request;
    blank(&request)->start_id = id;
    return call_bpf(BPF_PROG_GET_NEXT_ID, &request) == 0 ? request.next_id : 0;
}

bool bpf_function_is_loaded(const struct bpf_function *function)
{
    return program_after(function->program - 1) == function->program;
}

static void look(struct running_bpf *bpf)
{
    bpf->looked_at = clock_now(CLOCK_MONOTONIC);
    size_t kept = 0;
    VEC_FOREACH(function, &bpf->functions) {
        if (bpf_function_is_loaded(function))
            bpf->functions.items[kept++] = *function;
    }
    bpf->functions.count = kept;
    for (uint32_t id; (id = program_after(bpf->last_program)); bpf->last_program = id)
        add_program(bpf, id);
    if (bpf->functions.count > kept)
        vec_sort(&bpf->functions, compare_leading_address);
}

bool running_bpf_find(struct running_bpf *bpf, uint64_t address, uint64_t time,
                      struct bpf_function *function)
{
    if (bpf->looked_at < time)
        look(bpf);
    size_t above = FIRST_NOT_BELOW(&bpf->functions, address + 1);
    if (above)
        *function = bpf->functions.items[above - 1];
    return above && address < function->end && function->load_time <= time;
}

void running_bpf_clear(struct running_bpf *bpf)
{
    vec_free(&bpf->functions);
}
