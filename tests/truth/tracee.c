// SPDX-License-Identifier: GPL-3.0-or-later
#include "tracee.h"

#include "unwind/arch/registers.h"

#include <err.h>
#include <inttypes.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

enum {
    MAX_INSTRUCTION_SIZE = 15,
    DIRECT_CALL_SIZE = 5,
    CODE_SEGMENT_32 = 0x23,
};

static const struct space *map_line(struct tracee *tracee, const struct space *space,
                                    const char *line)
{
    struct mapping mapping = {0};
    struct file_identity file = {.pid = tracee->pid};
    int path_start = 0;
    sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %n", &mapping.start, &mapping.end,
           &mapping.offset, &path_start);
    file.path = line + path_start;
    file.start = mapping.start;
    file.end = mapping.end;
    file.is_32_bit_address = mapping.start <= UINT32_MAX;
    if (file.path[0] != '/' && !g_str_equal(file.path, "[vdso]"))
        return space;
    mapping.binary = binaries_intern(tracee->binaries, &file);
    return space_map(tracee->spaces, space, &mapping);
}

static void read_maps(struct tracee *tracee)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", tracee->pid);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        errx(EXIT_FAILURE, "cannot read %s", path);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GString) code_maps = g_string_new(NULL);
    const struct space *space = NULL;
    for (char **line = lines; *line; line++) {
        if (strstr(*line, "xp ")) {
            g_string_append(code_maps, *line);
            space = map_line(tracee, space, *line);
        }
    }
    if (g_strcmp0(code_maps->str, tracee->code_maps) != 0) {
        g_free(tracee->code_maps);
        tracee->code_maps = g_strdup(code_maps->str);
        tracee->space = space;
    }
}

// Returns whether the last step made a system call.
static bool read_registers(struct tracee *tracee)
{
#ifdef __x86_64__
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tracee->pid, NULL, &r) != 0)
        err(EXIT_FAILURE, "cannot read the registers");
    if (r.cs == CODE_SEGMENT_32)
        tracee->sample = (struct unspool_sample){
            .arch = UNSPOOL_ARCH_X86,
            .registers = {(uint32_t)r.rax, (uint32_t)r.rcx, (uint32_t)r.rdx, (uint32_t)r.rbx,
                          (uint32_t)r.rsp, (uint32_t)r.rbp, (uint32_t)r.rsi, (uint32_t)r.rdi},
            .known_registers = (1U << X86_IP) - 1,
        };
    else
        tracee->sample = (struct unspool_sample){
            .arch = UNSPOOL_ARCH_X86_64,
            .registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                          r.r11, r.r12, r.r13, r.r14, r.r15},
            .known_registers = (1U << X86_64_IP) - 1,
        };
    tracee->sp = r.rsp;
    tracee->sample.ip = r.rip;
    return (int32_t)r.orig_rax >= 0;
#else
    errx(EXIT_FAILURE, "cannot follow process %d: only x86 is supported", tracee->pid);
#endif
}

static void read_state(struct tracee *tracee)
{
    bool made_system_call = read_registers(tracee);
    struct iovec copy = {tracee->stack, sizeof tracee->stack};
    struct iovec original = {(void *)tracee->sp, sizeof tracee->stack};
    ssize_t copied = process_vm_readv(tracee->pid, &copy, 1, &original, 1, 0);
    tracee->sample.size = sizeof tracee->sample;
    tracee->sample.stack = tracee->stack;
    tracee->sample.stack_size = MAX(copied, 0);
    tracee->sample.stack_hit_limit = copied == sizeof tracee->stack;
    if (made_system_call || !tracee->space)
        read_maps(tracee);
}

static void update_callers(struct tracee *tracee, uint64_t old_ip, uint64_t old_sp,
                           bool entered_handler)
{
    size_t word_size = tracee->sample.arch == UNSPOOL_ARCH_X86 ? 4 : 8;
    uint64_t ip = tracee->sample.ip, sp = tracee->sp, top = 0;
    memcpy(&top, tracee->stack, word_size);
    while (tracee->callers.count && vec_last(&tracee->callers).slot < sp)
        tracee->callers.count--;

    // Only a call pushes the address of the next instruction and goes elsewhere. A call of that
    // very instruction is how 32-bit code learns where it is, but in 64-bit code it is a real one.
    bool calls_next = word_size == 8 && ip == top && top - old_ip == DIRECT_CALL_SIZE;
    bool called = sp == old_sp - word_size && top > old_ip &&
                  top - old_ip <= MAX_INSTRUCTION_SIZE && (ip < old_ip || ip > top || calls_next);
    if (entered_handler)
        vec_push(&tracee->callers, (struct shadow_frame){old_ip, old_sp - 1});
    if (entered_handler || called)
        vec_push(&tracee->callers, (struct shadow_frame){top - 1, sp});
}

static bool wait_for_stop(struct tracee *tracee)
{
    if (waitpid(tracee->pid, &tracee->wait_status, 0) < 0)
        err(EXIT_FAILURE, "cannot wait for the program");
    return WIFSTOPPED(tracee->wait_status);
}

// The kernel reports that as a stop of its own making, with none of the codes of a trap.
static bool has_entered_handler(const struct tracee *tracee)
{
    siginfo_t stop;
    return ptrace(PTRACE_GETSIGINFO, tracee->pid, NULL, &stop) == 0 && stop.si_code == SIGTRAP;
}

bool tracee_step(struct tracee *tracee, int signal)
{
    uint64_t old_ip = tracee->sample.ip, old_sp = tracee->sp;
    bool signalled = false;
    do {
        signalled |= signal != 0;
        if (ptrace(PTRACE_SINGLESTEP, tracee->pid, NULL, (void *)(intptr_t)signal) != 0)
            err(EXIT_FAILURE, "cannot step");
        if (!wait_for_stop(tracee))
            return false;
        signal = WSTOPSIG(tracee->wait_status);
    } while (signal != SIGTRAP);
    tracee->steps++;
    read_state(tracee);
    update_callers(tracee, old_ip, old_sp, signalled && has_entered_handler(tracee));
    return true;
}

struct tracee *tracee_start(char **argv, struct binaries *binaries)
{
    struct tracee *tracee = g_new0(struct tracee, 1);
    tracee->binaries = binaries;
    tracee->spaces = space_pool_new();
    tracee->pid = fork();
    if (tracee->pid == 0) {
        char *no_environment[] = {NULL};
        dup2(STDERR_FILENO, STDOUT_FILENO);
        personality(ADDR_NO_RANDOMIZE);
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(TRACEE_FORBIDDEN);
        execve(argv[0], argv, no_environment);
        _exit(EXIT_FAILURE);
    }
    if (tracee->pid < 0 || !wait_for_stop(tracee))
        errx(MAX(WEXITSTATUS(tracee->wait_status), EXIT_FAILURE), "cannot trace %s", argv[0]);
    ptrace(PTRACE_SETOPTIONS, tracee->pid, NULL, (void *)PTRACE_O_EXITKILL);
    read_state(tracee);
    return tracee;
}

void tracee_free(struct tracee *tracee)
{
    space_pool_free(tracee->spaces);
    vec_free(&tracee->callers);
    g_free(tracee->code_maps);
    g_free(tracee);
}
