// SPDX-License-Identifier: GPL-3.0-or-later
// Opening files at untrusted paths, and first questions about an ELF file.
#pragma once

#include "base/build_id.h"
#include "unwind/cursor.h"

#include <gelf.h>
#include <glib.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

// Opens the path for reading if it is a regular file, and never a FIFO or a device; or gives -1,
// and sets errno.
int file_open(const char *format, ...) G_GNUC_PRINTF(1, 2);
// The file is sealed: it can never change.
int file_from_bytes(const void *bytes, size_t size);
bool file_is_sealed(int fd);
// Where the file really lies, or NULL.
char *file_path(int fd);
// Whether having the file open could make somebody's umount fail.
bool file_may_be_unmounted(int fd);
// Or -1.
off_t file_size(int fd);
// Copies from `*offset` in `from` to its end, and advances `*offset`. Sets errno on failure.
bool file_copy(int from, off_t *offset, int to);
// A key for the cache, for what has no build id.
struct build_id digest_of(const void *bytes, size_t size);
// Changes whenever the file does.
struct build_id file_stamp(int fd);
bool file_has_stamp(int fd, const struct build_id *stamp);
// The kernel's inode generations have 32 bits. Above them, our mappings hold a short stamp: 0 if
// none was taken, SHORT_STAMP_LOST if the file had changed by then, or else file_short_stamp().
enum {
    SHORT_STAMP_SHIFT = 32,
    SHORT_STAMP_LOST = 1,
};
uint32_t file_short_stamp(int fd);
// Empty if there is none, or if this is no ELF file.
struct build_id file_build_id(int fd);
// The same, as /sys gives them.
struct build_id running_kernel_build_id(void);
struct build_id running_module_build_id(const char *module);
// Passes `fd` on if the file has this build id. Otherwise closes it, and gives -1.
int file_if_build_id(int fd, const struct build_id *id);

static inline struct cursor mapped_bytes(GMappedFile *file)
{
    return cursor_over(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
}

// The handle does not need `fd` to stay open. NULL if that is -1, or no ELF file.
Elf *elf_from_fd(int fd);
// The same for a file that may be overwritten meanwhile, which would fault if it were mapped. This
// handle reads what it is asked for from `fd`, which must stay open.
Elf *elf_peek(int fd);
struct build_id elf_build_id(Elf *elf);
// Never NULL.
const char *elf_section_name(Elf *elf, const GElf_Shdr *header);
// NULL unless the section has contents.
Elf_Scn *elf_find_section(Elf *elf, const char *name);
// Empty for NULL.
struct cursor elf_section_bytes(Elf_Scn *section);
