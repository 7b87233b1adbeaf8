// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/kernel_identity.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"

#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

// Only the unwinder for frame pointers has this function. The other is the last one of any
// unwinder.
#define FRAME_POINTER_SYMBOL "update_stack_state"
#define LAST_UNWINDER_SYMBOL "__unwind_start"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

enum {
    BLOCK_SIZE = 16 << 10,
    LINE_SIZE_MAX = 1024
};

// Each of `lines` is "ADDRESS TYPE NAME".
static const char *find_in_lines(const char *lines, const char *const names[], uint64_t *address)
{
    const char *first = NULL, *first_name = NULL;
    for (const char *const *name = names; *name; name++) {
        g_autofree char *ending = g_strconcat(" ", *name, "\n", NULL);
        const char *found = strstr(lines, ending);
        if (found && (!first || found < first)) {
            first = found;
            first_name = *name;
        }
    }
    if (first) {
        const char *newline = memrchr(lines, '\n', first - lines);
        *address = g_ascii_strtoull(newline ? newline + 1 : lines, NULL, 16);
    }
    return first_name;
}

// Takes over `fd`, which may be -1. Unwinding waits for the answer, which lies thousands of lines
// into the list, so the lines are searched a block at a time.
static const char *find_first(int fd, const char *const names[], uint64_t *address)
{
    g_autoptr(FILE) symbols = fdopen(fd, "r");
    char lines[BLOCK_SIZE + LINE_SIZE_MAX];
    const char *found = NULL;
    for (size_t size; symbols && !found && (size = fread(lines, 1, BLOCK_SIZE, symbols));) {
        if (!fgets(lines + size, LINE_SIZE_MAX, symbols))
            lines[size] = '\0';
        found = find_in_lines(lines, names, address);
    }
    return found;
}

const char *running_kernel_find_first(const char *const names[], uint64_t *address)
{
    return find_first(file_open("/proc/kallsyms"), names, address);
}

bool recording_fits_this_boot(const struct recording *recording)
{
    struct utsname system;
    struct sysinfo state;
    return uname(&system) == 0 && g_strcmp0(system.release, recording->os_release) == 0 &&
           sysinfo(&state) == 0 && recording->written_at / 1000000000 >= time(NULL) - state.uptime;
}

// With -z or through a pipe, perf records no build ids.
bool kernel_may_be_running(const struct kernel_view *view, bool fits_this_boot)
{
    struct build_id running = running_kernel_build_id();
    return view->build_id.size ? build_id_equal(&running, &view->build_id) : fits_this_boot;
}

bool kernel_is_running(const struct kernel_view *view, bool fits_this_boot)
{
    uint64_t address;
    return view->marker_address && kernel_may_be_running(view, fits_this_boot) &&
           running_kernel_find_first((const char *[]){view->marker, NULL}, &address) &&
           address == view->marker_address;
}

int kernel_open_stored_symbols(const struct kernel_view *view, const char *symfs)
{
    return symfs && !view->build_id.size ? file_open("%s" BUNDLED_KALLSYMS_PATH, symfs)
                                         : cache_open(symfs, &view->build_id, "kallsyms");
}

// Takes over `fd`.
static bool list_shows_frame_pointers(int fd)
{
    const char *first = find_first(
        fd, (const char *[]){FRAME_POINTER_SYMBOL, LAST_UNWINDER_SYMBOL, NULL}, &(uint64_t){0});
    return g_strcmp0(first, FRAME_POINTER_SYMBOL) == 0;
}

static bool file_shows_frame_pointers(const char *vmlinux)
{
    OWNED_FD fd = file_open("%s", vmlinux);
    g_autoptr(Elf) elf = elf_from_fd(fd);
    struct cursor names = elf_section_bytes(elf ? elf_find_section(elf, ".strtab") : NULL);
    return cursor_left(&names) &&
           memmem(names.at, cursor_left(&names), FRAME_POINTER_SYMBOL, sizeof FRAME_POINTER_SYMBOL);
}

bool running_kernel_follows_frame_pointers(void)
{
    return list_shows_frame_pointers(file_open("/proc/kallsyms"));
}

bool kernel_follows_frame_pointers(const struct kernel_view *view, bool fits_this_boot,
                                   const char *symfs, const char *vmlinux)
{
    int stored = kernel_open_stored_symbols(view, symfs);
    if (stored >= 0)
        return list_shows_frame_pointers(stored);
    if (!symfs && kernel_may_be_running(view, fits_this_boot))
        return running_kernel_follows_frame_pointers();
    return vmlinux && file_shows_frame_pointers(vmlinux);
}
