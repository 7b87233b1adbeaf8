// SPDX-License-Identifier: GPL-3.0-or-later
#include "tracee.h"

#include "unwind/arch/registers.h"

#include <err.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
    STACK_SIZE = 8 << 20,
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
        idmap_clear(&tracee->decoded);
        tracee->instructions.count = 0;
    }
}

// Returns whether the last step made a system call.
static bool read_registers(struct tracee *tracee)
{
#ifdef __x86_64__
    if (!tracee->has_newer_registers &&
        ptrace(PTRACE_GETREGS, tracee->pid, NULL, &tracee->registers) != 0)
        err(EXIT_FAILURE, "cannot read the registers");
    const struct user_regs_struct r = tracee->registers;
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
    uint64_t offset = tracee->sp - tracee->stack_start;
    if (offset >= STACK_SIZE)
        errx(EXIT_FAILURE, "the program has left its stack");
    tracee->sample.size = sizeof tracee->sample;
    tracee->sample.stack = tracee->stack + offset;
    tracee->sample.stack_size = STACK_SIZE - offset;
    if (made_system_call || !tracee->space)
        read_maps(tracee);
}

uint64_t tracee_top_of_stack(const struct tracee *tracee)
{
    uint64_t word = 0;
    memcpy(&word, tracee->sample.stack, tracee->sample.arch == UNSPOOL_ARCH_X86 ? 4 : 8);
    return word;
}

static size_t read_memory(const struct tracee *tracee, uint64_t address, void *bytes, size_t size)
{
    struct iovec copy = {bytes, size}, original = {(void *)address, size};
    ssize_t copied = process_vm_readv(tracee->pid, &copy, 1, &original, 1, 0);
    return MAX(copied, 0);
}

static struct instruction decode(const struct tracee *tracee, uint64_t address)
{
    bool is_32_bit = tracee->sample.arch == UNSPOOL_ARCH_X86;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder,
                     is_32_bit ? ZYDIS_MACHINE_MODE_LEGACY_32 : ZYDIS_MACHINE_MODE_LONG_64,
                     is_32_bit ? ZYDIS_STACK_WIDTH_32 : ZYDIS_STACK_WIDTH_64);
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = read_memory(tracee, address, bytes, sizeof bytes);
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)))
        errx(EXIT_FAILURE, "cannot decode the instruction at %#" PRIx64, address);

    struct instruction result = {.address = address, .size = decoded.length};
    result.shortcut = shortcut_for(&decoded, operands, address);
    result.is_conditional = decoded.meta.category == ZYDIS_CATEGORY_COND_BR;
    if (decoded.meta.category == ZYDIS_CATEGORY_RET) {
        result.kind = INSTRUCTION_RETURN;
    } else if (decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) {
        result.kind =
            decoded.meta.category == ZYDIS_CATEGORY_CALL ? INSTRUCTION_CALL : INSTRUCTION_JUMP;
        result.is_direct = operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        if (!result.is_direct)
            ZydisCalcAbsoluteAddress(&decoded, operands, address, &result.target_slot);
    }
    return result;
}

static struct instruction next_instruction(struct tracee *tracee)
{
    uint32_t id = idmap_intern(&tracee->decoded, tracee->sample.ip, 0, tracee->instructions.count);
    if (id == tracee->instructions.count)
        vec_push(&tracee->instructions, decode(tracee, tracee->sample.ip));
    return tracee->instructions.items[id];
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

// Returns whether it has made the step. If not, the program is ready to make it.
static bool try_shortcut(struct tracee *tracee G_GNUC_UNUSED, int signal G_GNUC_UNUSED)
{
#ifdef __x86_64__
    bool is_in_system_call = (int32_t)tracee->registers.orig_rax >= 0;
    if (tracee->takes_shortcuts && tracee->last.shortcut.kind != SHORTCUT_NONE && !signal &&
        !is_in_system_call) {
        shortcut_take(&tracee->last.shortcut, &tracee->registers);
        tracee->has_newer_registers = true;
        return true;
    }
    if (tracee->has_newer_registers &&
        ptrace(PTRACE_SETREGS, tracee->pid, NULL, &tracee->registers) != 0)
        err(EXIT_FAILURE, "cannot write the registers");
    tracee->has_newer_registers = false;
#endif
    return false;
}

bool tracee_step(struct tracee *tracee, int signal)
{
    tracee->last = next_instruction(tracee);
    tracee->last_sp = tracee->sp;
    bool signalled = false;
    while (!try_shortcut(tracee, signal)) {
        signalled |= signal != 0;
        if (ptrace(PTRACE_SINGLESTEP, tracee->pid, NULL, (void *)(intptr_t)signal) != 0)
            err(EXIT_FAILURE, "cannot step");
        if (!wait_for_stop(tracee))
            return false;
        signal = WSTOPSIG(tracee->wait_status);
        if (signal == SIGTRAP)
            break;
    }
    read_state(tracee);
    tracee->entered_handler = signalled && has_entered_handler(tracee);
    return true;
}

// Makes the program map the file over its stack.
static void map_stack(struct tracee *tracee G_GNUC_UNUSED, int fd G_GNUC_UNUSED)
{
#ifdef __x86_64__
    const uint64_t syscall_code = 0x050f, int_0x80_code = 0x80cd, mmap_64 = 9, mmap2_32 = 192;
    const uint64_t protection = PROT_READ | PROT_WRITE, flags = MAP_SHARED | MAP_FIXED;
    struct user_regs_struct saved, r;
    ptrace(PTRACE_GETREGS, tracee->pid, NULL, &saved);
    r = saved;
    if (r.cs == CODE_SEGMENT_32)
        r.rax = mmap2_32, r.rbx = tracee->stack_start, r.rcx = STACK_SIZE, r.rdx = protection,
        r.rsi = flags, r.rdi = fd, r.rbp = 0;
    else
        r.rax = mmap_64, r.rdi = tracee->stack_start, r.rsi = STACK_SIZE, r.rdx = protection,
        r.r10 = flags, r.r8 = fd, r.r9 = 0;
    void *ip = (void *)saved.rip;
    long code = ptrace(PTRACE_PEEKTEXT, tracee->pid, ip, NULL);
    ptrace(PTRACE_POKETEXT, tracee->pid, ip,
           r.cs == CODE_SEGMENT_32 ? int_0x80_code : syscall_code);
    ptrace(PTRACE_SETREGS, tracee->pid, NULL, &r);
    if (ptrace(PTRACE_SINGLESTEP, tracee->pid, NULL, NULL) != 0 || !wait_for_stop(tracee) ||
        ptrace(PTRACE_GETREGS, tracee->pid, NULL, &r) != 0 ||
        (uint32_t)r.rax != (uint32_t)tracee->stack_start)
        errx(EXIT_FAILURE, "cannot share the program's stack");
    ptrace(PTRACE_POKETEXT, tracee->pid, ip, code);
    ptrace(PTRACE_SETREGS, tracee->pid, NULL, &saved);
#endif
}

// With the stack in shared memory, no step has to copy it.
static void share_stack(struct tracee *tracee, int fd)
{
    read_registers(tracee);
    if (ftruncate(fd, STACK_SIZE) != 0)
        err(EXIT_FAILURE, "cannot make a stack");
    tracee->stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (tracee->stack == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map a stack");
    size_t used = read_memory(tracee, tracee->sp, tracee->stack, STACK_SIZE);
    memmove(tracee->stack + STACK_SIZE - used, tracee->stack, used);
    tracee->stack_start = tracee->sp + used - STACK_SIZE;
    map_stack(tracee, fd);
}

struct tracee *tracee_start(char **argv, char **environment, struct binaries *binaries)
{
    OWNED_FD stack_file = memfd_create("stack", 0);
    struct tracee *tracee = g_new0(struct tracee, 1);
    tracee->binaries = binaries;
    tracee->spaces = space_pool_new();
    tracee->pid = fork();
    if (tracee->pid == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        personality(ADDR_NO_RANDOMIZE);
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
            _exit(TRACEE_FORBIDDEN);
        execve(argv[0], argv, environment);
        _exit(EXIT_FAILURE);
    }
    if (tracee->pid < 0 || !wait_for_stop(tracee))
        errx(MAX(WEXITSTATUS(tracee->wait_status), EXIT_FAILURE), "cannot trace %s", argv[0]);
    ptrace(PTRACE_SETOPTIONS, tracee->pid, NULL, (void *)PTRACE_O_EXITKILL);
    share_stack(tracee, stack_file);
    read_state(tracee);
    return tracee;
}

void tracee_free(struct tracee *tracee)
{
    if (WIFSTOPPED(tracee->wait_status) && kill(tracee->pid, SIGKILL) == 0)
        wait_for_stop(tracee);
    munmap(tracee->stack, STACK_SIZE);
    space_pool_free(tracee->spaces);
    idmap_clear(&tracee->decoded);
    vec_free(&tracee->instructions);
    g_free(tracee->code_maps);
    g_free(tracee);
}
