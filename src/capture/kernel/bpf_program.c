// SPDX-License-Identifier: GPL-2.0-or-later
// The program is assembled here, so the build needs no BPF compiler. It needs no BTF either, since
// it knows only two things: a guard page lies above each kernel stack, and the top word of the
// interrupt stack points into the task's stack.
#include "capture/kernel/bpf_program.h"

#ifdef HAVE_LIBBPF

#include "perfdata/kernel_notes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

enum {
    STACK_PAGE_SIZE = 4096,
    STACK_SIZE = 4 * STACK_PAGE_SIZE,
    HEADER_SIZE = sizeof(struct kernel_stack_header),
    BUFFER_SIZE = HEADER_SIZE + 2 * STACK_SIZE,
    SCRATCH = -8, // on the program's own stack
};

// A helper takes R1 to R5 and answers in R0. The named registers survive a call.
enum {
    R0,
    R1,
    R2,
    R3,
    R4,
    R5,
    CONTEXT, // starts with the sampled registers
    BUFFER,
    USED,   // bytes of BUFFER
    SOURCE, // the stack address to copy from, and then the end of that stack
    FRAME,
};

#define FIELD(name) offsetof(struct kernel_stack_header, name)

struct assembly {
    VEC(struct bpf_insn) code;
    VEC(size_t) jumps; // whose target is yet to come
};

static void emit(struct assembly *out, uint8_t code, int to, int from, int offset, int32_t number)
{
    vec_push(&out->code, (struct bpf_insn){code, to, from, offset, number});
}

#define WITH_NUMBER(op, to, number) emit(out, BPF_ALU64 | BPF_##op | BPF_K, to, 0, 0, number)
#define WITH_REGISTER(op, to, from) emit(out, BPF_ALU64 | BPF_##op | BPF_X, to, from, 0, 0)
#define LOAD(size, to, base, offset) emit(out, BPF_LDX | BPF_MEM | BPF_##size, to, base, offset, 0)
#define STORE(size, base, offset, from) \
    emit(out, BPF_STX | BPF_MEM | BPF_##size, base, from, offset, 0)
#define CALL(helper) emit(out, BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)
// Goes to the end of the innermost block.
#define LEAVE_IF(test, reg, number)          \
    (vec_push(&out->jumps, out->code.count), \
     emit(out, BPF_JMP | BPF_##test | BPF_K, reg, 0, 0, number))

static size_t block_begin(const struct assembly *out)
{
    return out->jumps.count;
}

static void block_end(struct assembly *out, size_t block)
{
    while (out->jumps.count > block) {
        size_t jump = out->jumps.items[--out->jumps.count];
        out->code.items[jump].off = out->code.count - jump - 1;
    }
}

static void emit_map(struct assembly *out, int to, int map_fd)
{
    emit(out, BPF_LD | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map_fd);
    emit(out, 0, 0, 0, 0, 0);
}

// Reads the word at SOURCE + `offset` into SCRATCH. R0 is 0 if that worked.
static void emit_peek(struct assembly *out, int offset)
{
    WITH_REGISTER(MOV, R1, FRAME);
    WITH_NUMBER(ADD, R1, SCRATCH);
    WITH_NUMBER(MOV, R2, 8);
    WITH_REGISTER(MOV, R3, SOURCE);
    WITH_NUMBER(ADD, R3, offset);
    CALL(probe_read_kernel);
}

// Appends a stack, from SOURCE up to its guard page, and stores its size. The caller has put
// SOURCE into the header as well.
static void emit_copy(struct assembly *out, int start_field, int size_field)
{
    WITH_NUMBER(OR, SOURCE, STACK_PAGE_SIZE - 1);
    WITH_NUMBER(ADD, SOURCE, 1);
    size_t block = block_begin(out);
    for (int page = 1; page < STACK_SIZE / STACK_PAGE_SIZE; page++) {
        emit_peek(out, 0);
        LEAVE_IF(JNE, R0, 0);
        WITH_NUMBER(ADD, SOURCE, STACK_PAGE_SIZE);
    }
    block_end(out, block);

    LOAD(DW, R3, BUFFER, start_field);
    WITH_REGISTER(MOV, R2, SOURCE);
    WITH_REGISTER(SUB, R2, R3);
    LEAVE_IF(JGT, R2, STACK_SIZE); // never, but the verifier must be told
    STORE(DW, FRAME, SCRATCH, R2);
    WITH_REGISTER(MOV, R1, BUFFER);
    WITH_REGISTER(ADD, R1, USED);
    CALL(probe_read_kernel);
    LEAVE_IF(JNE, R0, 0);
    LOAD(DW, R2, FRAME, SCRATCH);
    STORE(W, BUFFER, size_field, R2);
    WITH_REGISTER(ADD, USED, R2);
}

// The kernel never runs two such programs at once on a CPU, so one buffer for each will do.
static void emit_find_buffer(struct assembly *out, int buffers_fd)
{
    CALL(get_smp_processor_id);
    STORE(W, FRAME, SCRATCH, R0);
    emit_map(out, R1, buffers_fd);
    WITH_REGISTER(MOV, R2, FRAME);
    WITH_NUMBER(ADD, R2, SCRATCH);
    CALL(map_lookup_elem);
    LEAVE_IF(JEQ, R0, 0);
    WITH_REGISTER(MOV, BUFFER, R0);
}

static void emit_header(struct assembly *out)
{
    for (int offset = 0; offset < 8 * KERNEL_REGISTER_COUNT; offset += 8) {
        LOAD(DW, R0, CONTEXT, offset);
        STORE(DW, BUFFER, offset, R0);
    }
    WITH_NUMBER(MOV, R0, 0);
    STORE(DW, BUFFER, FIELD(task_stack_address), R0);
    STORE(W, BUFFER, FIELD(task_stack_size), R0);
    WITH_NUMBER(MOV, USED, HEADER_SIZE);
}

static void emit_task_stack(struct assembly *out)
{
    size_t block = block_begin(out);
    emit_peek(out, -8);
    LOAD(DW, SOURCE, FRAME, SCRATCH);
    // No kernel address: this was the task's stack, topped by the user's registers or by zeros.
    LEAVE_IF(JSGE, SOURCE, 0);
    STORE(DW, BUFFER, FIELD(task_stack_address), SOURCE);
    emit_copy(out, FIELD(task_stack_address), FIELD(task_stack_size));
    block_end(out, block);
}

static void emit_program(struct assembly *out, int buffers_fd, int outputs_fd)
{
    size_t block = block_begin(out);
    WITH_REGISTER(MOV, CONTEXT, R1);
    LOAD(DW, R0, CONTEXT, FIELD(registers[KERNEL_CS]));
    LEAVE_IF(JSET, R0, 3); // user mode
    emit_find_buffer(out, buffers_fd);
    emit_header(out);
    LOAD(DW, SOURCE, BUFFER, FIELD(registers[KERNEL_SP]));
    emit_copy(out, FIELD(registers[KERNEL_SP]), FIELD(stack_size));
    emit_task_stack(out);

    WITH_REGISTER(MOV, R1, CONTEXT);
    emit_map(out, R2, outputs_fd);
    emit(out, BPF_ALU | BPF_MOV | BPF_K, R3, 0, 0, (int32_t)BPF_F_CURRENT_CPU);
    WITH_REGISTER(MOV, R4, BUFFER);
    WITH_REGISTER(MOV, R5, USED);
    CALL(perf_event_output);
    block_end(out, block);
    WITH_NUMBER(MOV, R0, 1); // the sample goes ahead
    emit(out, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static struct error *explain_refusal(int errnum)
{
    if (errnum == EPERM && geteuid() != 0)
        return error_new("it needs privilege: run as root");
    if (errnum == EPERM)
        return error_new("it needs privilege: CAP_BPF and CAP_PERFMON, and no kernel lockdown");
    if (errnum == ENOSYS)
        return error_new("this kernel or sandbox has no BPF (CONFIG_BPF_SYSCALL)");
    return error_new("the kernel refuses its BPF program (%s); it takes Linux 5.5 with "
                     "CONFIG_BPF_EVENTS, and no kernel lockdown",
                     g_strerror(errnum));
}

struct error *kernel_program_load(struct kernel_program **result)
{
    libbpf_set_print(NULL);
    int cpu_count = libbpf_num_possible_cpus();
    if (cpu_count < 0)
        return error_from_errno(-cpu_count, "cannot count the CPUs");
    OWNED_FD buffers_fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "unspool_buffers", sizeof(int),
                                         BUFFER_SIZE, cpu_count, NULL);
    if (buffers_fd < 0)
        return explain_refusal(errno);
    OWNED(kernel_program) *program = g_new(struct kernel_program, 1);
    *program = (struct kernel_program){.fd = -1, .cpu_count = cpu_count};
    program->outputs_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "unspool_outputs",
                                         sizeof(int), sizeof(int), cpu_count, NULL);
    if (program->outputs_fd < 0)
        return explain_refusal(errno);

    struct assembly assembly = {0};
    emit_program(&assembly, buffers_fd, program->outputs_fd);
    program->fd = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "unspool_copy", "GPL",
                                assembly.code.items, assembly.code.count, NULL);
    struct error *error = program->fd < 0 ? explain_refusal(errno) : NULL;
    vec_free(&assembly.code);
    vec_free(&assembly.jumps);
    if (!error)
        *result = g_steal_pointer(&program);
    return error;
}

struct error *kernel_program_set_output(const struct kernel_program *program, int cpu, int event_fd)
{
    if (bpf_map_update_elem(program->outputs_fd, &cpu, &event_fd, BPF_ANY) != 0)
        return error_from_errno(errno, "cannot direct BPF output on CPU %d", cpu);
    return NULL;
}

#else

struct error *kernel_program_load(G_GNUC_UNUSED struct kernel_program **result)
{
    return error_new("this unspool was built without BPF; install libbpf and configure it again");
}

struct error *kernel_program_set_output(G_GNUC_UNUSED const struct kernel_program *program,
                                        G_GNUC_UNUSED int cpu, G_GNUC_UNUSED int event_fd)
{
    g_assert_not_reached();
}

#endif

void kernel_program_free(struct kernel_program *program)
{
    fd_cleanup(&program->fd);
    fd_cleanup(&program->outputs_fd);
    g_free(program);
}
