// SPDX-License-Identifier: GPL-3.0-or-later
// unspool archive: bundles a recording with the files that it needs.
#include "base/diag.h"
#include "base/output.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "symbols/bundle.h"

#include <errno.h>
#include <ftw.h>
#include <sys/wait.h>

struct archive_options {
    struct reading reading;
    const char *output;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct archive_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->reading;
        return 0;
    case 'o':
        options->output = argument;
        return 0;
    case ARGP_KEY_END:
        if (!options->output)
            argp_error(state, "name the archive with -o FILE");
        else if (!g_file_test(options->reading.input, G_FILE_TEST_IS_REGULAR) &&
                 (g_str_equal(options->reading.input, "-") ||
                  g_file_test(options->reading.input, G_FILE_TEST_EXISTS)))
            argp_error(state, "the recording is read twice, so it must be a file");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"output", 'o', "FILE", 0,
             "Write the tar archive FILE, compressed if its name ends in .gz, .xz or .zst", 0},
            {0},
        },
    .parser = parse_option,
    .doc =
        "Bundle a recording with the binaries, debug files and JIT maps that its samples hit. "
        "Unpacked on another machine, the bundle is a directory for --symfs.\v"
        "Examples:\n"
        "  unspool archive -o slow-start.tar.gz\n"
        "  tar xf slow-start.tar.gz && unspool report -i slow-start/perf.data --symfs slow-start",
    .children = (const struct argp_child[]){{.argp = &input_argp}, {0}},
};

static struct error *place_frames(void *symbols, const struct unwound *unwound)
{
    const struct chain *chain = &unwound->chain;
    for (uint32_t i = 0; i < chain->kernel_count; i++)
        symbols_place_kernel(symbols, chain->addresses[i]);
    for (uint32_t i = chain->kernel_count; i < chain->count; i++)
        symbols_place_user(symbols, &unwound->task, chain->addresses[i], unwound->sample.time);
    return NULL;
}

static struct error *observe(void *symbols, const struct record *record)
{
    symbols_observe(symbols, record);
    return NULL;
}

static struct error *gather(const struct reading *reading, const char *root, size_t *file_count)
{
    const struct load_options *load = &reading->load;
    struct progress progress;
    OWNED(reader) *reader = NULL;
    TRY(reader_open(reading->input, &reader));
    struct source *source = progress_watch(&progress, reader);
    OWNED(binaries) *binaries = binaries_new(&(struct binaries_options){
        .symfs = load->symfs, .kernel_release = source->recording->os_release});
    OWNED(machine) *machine = machine_new(source->recording, binaries);
    OWNED(symbols) *symbols = symbols_new(
        source->recording, binaries,
        &(struct symbols_options){.symfs = load->symfs, .vmlinux = load->pipeline.vmlinux});
    TRY(pipeline_run(
        source, machine, &load->pipeline,
        &(struct sink){.sample = place_frames, .record = observe, .context = symbols}));
    TRY(bundle_write(symbols, root, file_count));

    // tar follows the link, which spares a copy of the largest file.
    g_autofree char *recording = g_canonicalize_filename(reading->input, NULL);
    g_autofree char *link = g_build_filename(root, "perf.data", NULL);
    if (g_mkdir_with_parents(root, 0700) != 0 || symlink(recording, link) != 0)
        return error_from_errno(errno, "cannot create %s", link);
    return NULL;
}

static const char *compression_for(const char *path)
{
    if (g_str_has_suffix(path, ".gz") || g_str_has_suffix(path, ".tgz"))
        return "--gzip";
    if (g_str_has_suffix(path, ".xz"))
        return "--xz";
    return g_str_has_suffix(path, ".zst") ? "--zstd" : "--no-auto-compress";
}

static struct error *run_tar(const char *directory, const char *name, const char *path,
                             struct output *output)
{
    const char *command[] = {"tar",         "--create",  "--file=-",  "--dereference",
                             "--sort=name", "--owner=0", "--group=0", compression_for(path),
                             "--add-file",  name,        NULL};
    g_autoptr(GError) failure = NULL;
    GPid child;
    int status;
    if (!g_spawn_async_with_fds(directory, (char **)command, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &child,
                                -1, fileno(output->stream), -1, &failure))
        return error_new("%s; install GNU tar", failure->message);
    if (waitpid(child, &status, 0) != child || status != 0)
        return error_new("tar could not write %s", path);
    return output_commit(output);
}

// "slow-start" for "out/slow-start.tar.gz".
static char *bundle_name(const char *path)
{
    char *name = g_path_get_basename(path);
    char *suffix = g_strrstr(name, ".tar") ?: strrchr(name, '.');
    if (suffix)
        *suffix = '\0';
    if (name[strspn(name, "-./")])
        return name;
    g_free(name);
    return g_strdup("recording");
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int kind G_GNUC_UNUSED, struct FTW *position G_GNUC_UNUSED)
{
    return remove(path);
}

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    struct archive_options options = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &options);
    struct stat input, existing;
    if (stat(options.reading.input, &input) == 0 && stat(options.output, &existing) == 0 &&
        input.st_dev == existing.st_dev && input.st_ino == existing.st_ino)
        return error_usage("%s is the recording itself; give -o another name", options.output);
    OWNED(output) *output = NULL;
    TRY(output_open(options.output, 0600, &output));
    g_autoptr(GError) failure = NULL;
    g_autofree char *staging = g_dir_make_tmp("unspool-XXXXXX", &failure);
    if (!staging)
        return error_new("%s; set TMPDIR", failure->message);

    g_autofree char *name = bundle_name(options.output);
    g_autofree char *root = g_build_filename(staging, name, NULL);
    size_t file_count = 0;
    struct error *error = gather(&options.reading, root, &file_count)
                              ?: run_tar(staging, name, options.output, output);
    nftw(staging, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    if (!error)
        diag_note("bundled the recording and %zu files; unpack it, and read it with "
                  "-i %s/perf.data --symfs %s",
                  file_count, name, name);
    return error;
}

const struct command command_archive = {"archive", "Bundle a recording with the binaries it needs",
                                        run};
