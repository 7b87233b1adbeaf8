// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/bundle.h"

#include "base/diag.h"
#include "base/output.h"
#include "binaries/cache.h"
#include "binaries/debug_file.h"
#include "binaries/variant.h"
#include "symbols/dwarf/companions.h"
#include "symbols/elf/image.h"
#include "symbols/kernel/kallsyms_search.h"
#include "symbols/symbolizer.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <utime.h>

struct bundle {
    struct symbols *symbols;
    const char *root;
    size_t file_count;
    struct error *error; // the first
};

static struct error *copy_to(const char *path, int fd)
{
    g_autofree char *directory = g_path_get_dirname(path);
    if (g_mkdir_with_parents(directory, 0700) != 0)
        return error_from_errno(errno, "cannot create %s", directory);
    OWNED(output) *output = NULL;
    TRY(output_open(path, 0600, &output));
    if (!file_copy(fd, &(off_t){0}, fileno(output->stream)))
        return error_from_errno(errno, "cannot write %s", path);
    return output_commit(output);
}

// Files with a key go under that, as `part`; others under the path that was recorded.
static char *path_in(const struct bundle *bundle, const struct build_id *key, const char *part,
                     const char *recorded_path)
{
    g_autofree char *directory =
        key->size ? build_id_path(bundle->root, key) : g_strdup(bundle->root);
    // Taken from "/", no number of ".." leads out of the directory.
    g_autofree char *name = g_canonicalize_filename(key->size ? part : recorded_path, "/");
    return g_strconcat(directory, name, NULL);
}

static void add(struct bundle *bundle, int fd, const struct build_id *key, const char *part,
                const char *recorded_path)
{
    g_autofree char *path = path_in(bundle, key, part, recorded_path);
    if (fd < 0 || bundle->error || g_file_test(path, G_FILE_TEST_EXISTS))
        return;
    bundle->error = copy_to(path, fd);
    bundle->file_count++;
}

static bool add_companion(void *context, int fd, const struct build_id *key, const char *part,
                          const char *path)
{
    add(context, fd, key, part, path);
    return true;
}

static void add_debug_files(struct bundle *bundle, struct binary *binary)
{
    struct build_id key = binary_key(binary);
    OWNED(image) *image = image_open(binary);
    if (image && image->debug_elf) {
        OWNED_FD fd = binary_open_debug(binary, true);
        g_autofree char *directory = g_path_get_dirname(binary_path(binary));
        g_autofree char *linked = g_build_filename(
            directory, ".debug", dwelf_elf_gnu_debuglink(image->elf, &(GElf_Word){0}), NULL);
        add(bundle, fd, &key, "debug", linked);
    }
    if (image && image->dwarf_fd >= 0)
        dwarf_visit_companions(binary, image->dwarf_fd, add_companion, bundle);
}

static void add_binary(struct bundle *bundle, struct binary *binary)
{
    OWNED_FD fd = binary_open(binary);
    struct build_id key = binary_key(binary);
    OWNED_FD first = cache_open(bundle->root, &key, "elf");
    g_autofree char *part = variant_choose_part(fd, first);
    add(bundle, fd, &key, binary_is_vdso(binary) ? "vdso" : part, binary_bundled_path(binary));
    // A recording that has no build id for the file leads a reader only to its path.
    if (!binary_has_recorded_key(binary))
        add(bundle, fd, &(struct build_id){0}, NULL, binary_bundled_path(binary));
    add_debug_files(bundle, binary);
}

static void add_jit_files(void *context, const struct jit_source *source, uint64_t end_time)
{
    struct bundle *bundle = context;
    for (enum jit_format format = 0; format < JIT_FORMAT_COUNT; format++) {
        CLEANUP(jit_files_close)
        struct jit_files files = jit_source_open(source, bundle->symbols->recording, end_time,
                                                 format, bundle->symbols->options.symfs);
        g_autofree char *path = jit_source_path(source, format, source->pid);
        if (!path)
            continue;
        // Only the key tells apart two processes with one pid, so the best file goes under that.
        bool has_copy = file_size(files.kept) > 0;
        add(bundle, has_copy ? files.kept : files.original, &source->key, jit_format_part(format),
            path);
        if (has_copy)
            add(bundle, files.original, &(struct build_id){0}, NULL, path);
    }
}

static void add_kernel_files(struct bundle *bundle)
{
    const struct symbols *symbols = bundle->symbols;
    const struct kernel_view *view = symbols->kernel;
    OWNED_FD fd = -1;
    OWNED(kallsyms) *kallsyms =
        kallsyms_search(symbols->recording, view, symbols->options.symfs, NULL, &fd);
    add(bundle, fd, &view->build_id, "kallsyms", BUNDLED_KALLSYMS_PATH);
    if (!bundle->error && kallsyms_is_outdated(symbols->recording, fd)) { // and so is its copy
        g_autofree char *path = path_in(bundle, &view->build_id, "kallsyms", BUNDLED_KALLSYMS_PATH);
        if (utime(path, &(struct utimbuf){1, 1}) != 0)
            bundle->error = error_from_errno(errno, "cannot set the time of %s", path);
    }
    const char *vmlinux = symbols->options.vmlinux;
    struct file_identity kernel = {
        .path = vmlinux ?: KERNEL_PATH, .build_id = view->build_id, .is_given = vmlinux};
    if (view->build_id.size && (vmlinux || !kallsyms))
        add_binary(bundle, binaries_intern(symbols->binaries, &kernel));
}

struct error *bundle_write(struct symbols *symbols, const char *root, size_t *file_count)
{
    struct bundle bundle = {.symbols = symbols, .root = root};
    VEC_FOREACH(binary, &symbols->hit) {
        if (*binary && binary_problem(*binary))
            diag_warn("%s", binary_problem(*binary));
        if (*binary)
            add_binary(&bundle, *binary);
    }
    jit_names_visit(symbols->jit, add_jit_files, &bundle);
    // Our own recordings hold their kernel's names, and need not give away the rest.
    if (symbols->needs_kernel_files && !symbols->recording->is_ours)
        add_kernel_files(&bundle);
    *file_count = bundle.file_count;
    return bundle.error;
}
