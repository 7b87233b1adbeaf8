// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/kernel_tables.h"

#include "binaries/elf_file.h"
#include "binaries/kernel_file.h"

#include <errno.h>
#include <fts.h>

static void list_kernels(const char *root, const char *release, GPtrArray *paths)
{
    static const char *const places[][2] = {
        {"/boot/vmlinuz-", ""},
        {"/lib/modules/", "/vmlinuz"},
        {"/usr/lib/modules/", "/vmlinuz"},
        {"/boot/vmlinux-", ""},
        {"/lib/modules/", "/build/vmlinux"},
        {"/usr/lib/debug/boot/vmlinux-", ""},
        {"/usr/lib/debug/lib/modules/", "/vmlinux"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_strconcat(root, places[i][0], release, places[i][1], NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
}

static void list_modules(const char *root, const struct kernel_image *image, GPtrArray *paths)
{
    g_autofree char *classic = g_strconcat(root, "/lib/modules/", image->release, NULL);
    g_autofree char *merged = g_strconcat(root, "/usr/lib/modules/", image->release, NULL);
    g_autofree char *wanted = g_strconcat(image->module, ".ko", NULL);
    char *directories[] = {g_file_test(classic, G_FILE_TEST_IS_DIR) ? classic : merged, NULL};
    FTS *tree =
        fts_open(directories, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        // The kernel spells every dash in a module's name as an underscore.
        g_autofree char *name = g_strdelimit(g_strdup(entry->fts_name), "-", '_');
        if (g_str_has_prefix(name, wanted))
            g_ptr_array_add(paths, g_strdup(entry->fts_path));
    }
    fts_close(tree);
}

static struct error *check_build_id(Elf *elf, const char *path, const struct build_id *wanted)
{
    struct build_id found = elf_build_id(elf);
    if (wanted->size && build_id_equal(&found, wanted))
        return NULL;
    return error_new("%s has build id %s, but the code that ran has %s", path,
                     found.size ? build_id_format(&found).text : "none",
                     wanted->size ? build_id_format(wanted).text : "none");
}

static struct error *unknown_format(Elf *elf, const char *path, const char *release)
{
    struct cursor header = elf_section_bytes(elf_find_section(elf, ".orc_header"));
    struct build_id hash = build_id_from(header.at, cursor_left(&header));
    if (hash.size)
        return error_new("%s has ORC header %s, a format that this unspool does not know", path,
                         build_id_format(&hash).text);
    return error_new("%s has no ORC header, and the format of Linux %s is not known", path,
                     release);
}

static uint64_t locate_section(void *context, const char *name)
{
    const struct kernel_image *image = context;
    VEC_FOREACH(section, &image->sections)
        if (strcmp(section->name, name) == 0)
            return section->address;
    return 0;
}

static struct error *read_tables(const struct kernel_image *image, const char *path,
                                 struct unspool_orc **result, enum unspool_stop *absence)
{
    OWNED(kernel_file) *file = NULL;
    *absence = UNSPOOL_STOP_FILE_MISSING;
    TRY(kernel_file_open(path, &file));
    *absence = UNSPOOL_STOP_FILE_CHANGED;
    TRY(check_build_id(file->elf, path, &image->build_id));

    struct unspool_orc_options options = {
        .size = sizeof options,
        .release = image->release,
        .locate = locate_section,
        .context = (void *)image,
    };
    *result = unspool_orc_open(file->elf, &options);
    if (*result)
        return NULL;
    // Not NO_INFO, which would have frame pointers followed through code that keeps none.
    *absence = UNSPOOL_STOP_DAMAGED_INFO;
    if (errno == ENOENT)
        return error_new("%s has no ORC tables: it was built without CONFIG_UNWINDER_ORC", path);
    if (errno == ENOTSUP)
        return unknown_format(file->elf, path, image->release);
    return error_new("the ORC tables of %s are damaged", path);
}

struct error *kernel_tables_open(const struct kernel_image *image,
                                 const struct kernel_search *search, struct unspool_orc **result,
                                 enum unspool_stop *absence)
{
    const char *root = search->symfs ? search->symfs : "";
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (*image->module)
        list_modules(root, image, paths);
    else if (search->vmlinux)
        g_ptr_array_add(paths, g_strdup(search->vmlinux));
    else
        list_kernels(root, image->release, paths);

    struct error *best = NULL;
    *absence = UNSPOOL_STOP_FILE_MISSING;
    for (unsigned i = 0; i < paths->len; i++) {
        enum unspool_stop reason;
        struct error *error = read_tables(image, paths->pdata[i], result, &reason);
        if (!error) {
            error_free(best);
            return NULL;
        }
        // What is wrong with the right file says more than that another is the wrong one.
        bool is_better = !best || reason == UNSPOOL_STOP_DAMAGED_INFO;
        best = is_better ? error_first(error, best) : error_first(best, error);
        if (is_better)
            *absence = reason;
    }
    if (best)
        return best;
    if (*image->module)
        return error_new("module %s is not under %s/lib/modules/%s", image->module, root,
                         image->release);
    return error_new(
        "the kernel's image is not at %s/boot/vmlinuz-%s or in the other usual places; "
        "name it with --vmlinux",
        root, image->release);
}
