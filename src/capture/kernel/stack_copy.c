// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/kernel/stack_copy.h"

#include "base/diag.h"
#include "binaries/kernel_tables.h"
#include "capture/access.h"
#include "capture/kernel/bpf_program.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

struct cpu_output {
    int fd;
    uint64_t id;
    size_t raw_offset; // in its samples
    GByteArray *copy;  // waits for its sample; NULL for a CPU without a ring
    uint64_t copy_ip;
};

struct kernel_copier {
    struct kernel_program *program;
    struct cpu_output *outputs;
    bool has_told_of_exception;
};

static struct error *prepare(struct kernel_copier *copier, const char *vmlinux,
                             struct kernel_layout **layout)
{
    struct utsname system;
    uname(&system);
    if (strcmp(system.machine, "x86_64") != 0)
        return error_new("it needs ORC tables, which kernels for %s lack; their own chain follows "
                         "frame pointers, so leave the option out",
                         system.machine);
    TRY(kernel_program_load(&copier->program));
    copier->outputs = g_new0(struct cpu_output, copier->program->cpu_count);
    TRY(kernel_layout_read(layout));

    struct unspool_orc *tables;
    enum unspool_stop absence;
    struct kernel_search search = {.vmlinux = vmlinux};
    TRY(error_wrap(kernel_tables_open((*layout)->kernel, &search, &tables, &absence),
                   "it needs ORC tables"));
    unspool_orc_close(tables);
    return NULL;
}

struct error *kernel_copier_new(const char *vmlinux, struct kernel_layout **layout,
                                struct kernel_copier **result)
{
    OWNED(kernel_copier) *copier = g_new0(struct kernel_copier, 1);
    TRY(error_wrap(prepare(copier, vmlinux, layout), "cannot use --kernel-stack copy"));
    *result = g_steal_pointer(&copier);
    return NULL;
}

void kernel_copier_free(struct kernel_copier *copier)
{
    for (unsigned cpu = 0; copier->outputs && cpu < copier->program->cpu_count; cpu++) {
        if (copier->outputs[cpu].copy) {
            g_byte_array_unref(copier->outputs[cpu].copy);
            close(copier->outputs[cpu].fd);
        }
    }
    g_free(copier->outputs);
    g_clear_pointer(&copier->program, kernel_program_free);
    g_free(copier);
}

struct error *kernel_copier_add_ring(struct kernel_copier *copier, int cpu, int ring_fd,
                                     const struct perf_event_attr *attr)
{
    if ((unsigned)cpu >= copier->program->cpu_count)
        return error_new("cannot use --kernel-stack copy on CPU %d", cpu);
    // The kernel reports a loss in the terms of whichever event writes next, so this one must end
    // its other records as the sampled events do.
    const uint64_t identity = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                              PERF_SAMPLE_CPU | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID;
    struct perf_event_attr output_attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type = (attr->sample_type & identity) | PERF_SAMPLE_RAW,
        .sample_id_all = attr->sample_id_all,
    };
    struct cpu_output *output = &copier->outputs[cpu];
    output->fd = access_open(&output_attr, -1, cpu, -1);
    if (output->fd < 0)
        return error_wrap(access_explain(&output_attr, -1, errno), "cannot open BPF output");
    output->copy = g_byte_array_new();
    output->raw_offset = 8 * (1 + __builtin_popcountll(attr->sample_type & identity));
    if (ioctl(output->fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) != 0 ||
        ioctl(output->fd, PERF_EVENT_IOC_ID, &output->id) != 0)
        return error_from_errno(errno, "cannot join BPF output to the ring of CPU %d", cpu);
    return kernel_program_set_output(copier->program, cpu, output->fd);
}

// Whether the sampled registers are those of a real interrupt or fault, at the time of the copy.
static bool has_true_registers(const struct perf_event_attr *attr)
{
    if (attr->type != PERF_TYPE_SOFTWARE)
        return attr->type != PERF_TYPE_TRACEPOINT && !attr->precise_ip;
    return attr->config != PERF_COUNT_SW_CONTEXT_SWITCHES &&
           attr->config != PERF_COUNT_SW_CPU_MIGRATIONS &&
           attr->config != PERF_COUNT_SW_CGROUP_SWITCHES;
}

struct error *kernel_copier_add_event(struct kernel_copier *copier, int fd,
                                      const struct perf_event_attr *attr)
{
    bool is_dummy = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
    if (is_dummy || !attr->sample_period || attr->exclude_kernel)
        return NULL;
    if (!has_true_registers(attr)) {
        if (!copier->has_told_of_exception)
            diag_note("tracepoints, context switches and precise events keep the kernel's own "
                      "chain");
        copier->has_told_of_exception = true;
    } else if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, copier->program->fd) != 0) {
        return error_from_errno(errno, "cannot use --kernel-stack copy with this event");
    }
    return NULL;
}

static void hold_copy(struct cpu_output *output, struct cursor record)
{
    cursor_take(&record, output->raw_offset);
    struct cursor raw = cursor_split(&record, cursor_u32(&record));
    struct kernel_stack stack;
    if (kernel_stack_parse(raw, &stack)) {
        g_byte_array_append(g_byte_array_set_size(output->copy, 0), raw.at, stack.size);
        output->copy_ip = stack.header.registers[KERNEL_IP];
    }
}

bool kernel_copier_filter(struct kernel_copier *copier, int cpu, const uint8_t *bytes, size_t size,
                          GByteArray *notes)
{
    struct cpu_output *output = &copier->outputs[cpu];
    struct cursor sample = cursor_over(bytes, size);
    cursor_take(&sample, sizeof(struct perf_event_header));
    if (cursor_u64(&sample) == output->id) {
        hold_copy(output, cursor_over(bytes, size));
        return true;
    }
    // A copy's own sample can be lost, and another event's can come between the two.
    if (cursor_u64(&sample) != output->copy_ip || !output->copy->len)
        return false;
    cursor_take(&sample, 2 * sizeof(int32_t)); // pid and tid
    uint64_t time = cursor_u64(&sample);
    note_append(notes, NOTE_KERNEL_STACK, time, output->copy->data, output->copy->len);
    g_byte_array_set_size(output->copy, 0);
    return false;
}
