// SPDX-License-Identifier: GPL-3.0-or-later
// Only a 32-bit process can see that image, so we run the smallest one that writes it out.
#include "binaries/vdso32.h"

#include "base/guard.h"
#include "binaries/elf_file.h"

#include <elf.h>
#include <fcntl.h>
#include <glib.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define CODE                                                                                 \
    "\x83\xc4\x10"     /*     add $16, %esp           past argc, argv and the environment */ \
    "\x58\x59"         /* 1:  pop %eax; pop %ecx      an entry of the auxiliary vector */    \
    "\x85\xc0\x74\x14" /*     test %eax, %eax; jz 2f */                                      \
    "\x83\xf8\x21"     /*     cmp $AT_SYSINFO_EHDR, %eax */                                  \
    "\x75\xf5"         /*     jne 1b */                                                      \
    "\x0f\xb7\x51\x30" /*     movzwl e_shnum(%ecx), %edx */                                  \
    "\x6b\xd2\x28"     /*     imul $sizeof(Elf32_Shdr), %edx */                              \
    "\x03\x51\x20"     /*     add e_shoff(%ecx), %edx */                                     \
    "\x43\xb0\x04"     /*     inc %ebx; mov $SYS_write, %al */                               \
    "\xcd\x80"         /*     int $0x80 */                                                   \
    "\x31\xc0\x40"     /* 2:  xor %eax, %eax; inc %eax  SYS_exit */                          \
    "\xcd\x80"         /*     int $0x80 */

enum {
    LOAD_ADDRESS = 0x8048000
};

static const struct program {
    Elf32_Ehdr header;
    Elf32_Phdr segment;
    char code[sizeof CODE];
} program = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_EXEC,
               .e_machine = EM_386,
               .e_version = EV_CURRENT,
               .e_entry = LOAD_ADDRESS + offsetof(struct program, code),
               .e_phoff = offsetof(struct program, segment),
               .e_ehsize = sizeof(Elf32_Ehdr),
               .e_phentsize = sizeof(Elf32_Phdr),
               .e_phnum = 1},
    .segment = {.p_type = PT_LOAD,
                .p_flags = PF_R | PF_X,
                .p_vaddr = LOAD_ADDRESS,
                .p_filesz = sizeof program,
                .p_memsz = sizeof program},
    .code = CODE,
};

static void run_with_output(int executable, int output)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", executable);
    char *arguments[] = {"vdso32", NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    pid_t child;
    if (posix_spawn(&child, path, &actions, NULL, arguments, arguments + 1) == 0)
        waitpid(child, NULL, 0);
    posix_spawn_file_actions_destroy(&actions);
}

int vdso32_open(void)
{
    OWNED_FD executable = file_from_bytes(&program, sizeof program);
    OWNED_FD image = memfd_create("vdso32", MFD_CLOEXEC);
    if (executable < 0 || image < 0)
        return -1;
    run_with_output(executable, image);
    return lseek(image, 0, SEEK_CUR) > 0 ? fcntl(image, F_DUPFD_CLOEXEC, 0) : -1;
}
