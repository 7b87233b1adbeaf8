// SPDX-License-Identifier: GPL-3.0-or-later
// unspool archive: bundles a recording with the files that it needs.
#include "base/diag.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/result.h"
#include "process/data_space.h"
#include "symbols/bundle.h"

#include <errno.h>
#include <ftw.h>
#include <sys/wait.h>

static error_t check_options(int key, char *argument G_GNUC_UNUSED, struct argp_state *state)
{
    const struct reading *reading = state->input;
    if (key != ARGP_KEY_END)
        return ARGP_ERR_UNKNOWN;
    if (!reading->output)
        argp_error(state, "name the archive with -o FILE");
    if (!g_file_test(reading->input, G_FILE_TEST_IS_REGULAR) &&
        (g_str_equal(reading->input, "-") || g_file_test(reading->input, G_FILE_TEST_EXISTS)))
        argp_error(state, "the recording is read twice, so it must be a file");
    return 0;
}

static const struct syntax syntax = {
    .parser = check_options,
    .shared = TAKES_INPUT,
    .output_doc = "Write the tar archive FILE, compressed if its name ends in .gz, .xz or .zst; "
                  "- is standard output",
    .doc =
        "Bundle a recording with the binaries, debug files and JIT maps that its samples hit. "
        "Unpacked on another machine, the bundle is a directory for --symfs.\v"
        "Examples:\n"
        "  unspool archive -o slow-start.tar.gz\n"
        "  tar xf slow-start.tar.gz && unspool report -i slow-start/perf.data --symfs slow-start",
};

static struct error *place_frames(void *symbols, const struct unwound *unwound)
{
    const struct chain *chain = &unwound->chain;
    for (uint32_t i = 0; i < chain->count; i++)
        symbols_place(symbols, &unwound->task, chain->addresses[i], i < chain->kernel_count,
                      unwound->sample.time);
    if (!unwound->sample.address)
        return NULL;
    struct neighbours files = files_around(unwound->task.space, unwound->sample.address);
    for (size_t i = 0; i < G_N_ELEMENTS(files.items); i++) {
        if (files.items[i])
            symbols_place(symbols, &unwound->task, files.items[i]->start, false, 0);
    }
    return NULL;
}

static struct error *observe(void *symbols, const struct record *record, const struct task *task)
{
    symbols_observe(symbols, record, task);
    return NULL;
}

static struct error *gather(const struct reading *reading, const char *root, size_t *file_count)
{
    const struct load_options *load = &reading->load;
    OWNED_RECORDING_INPUT input = {0};
    TRY(recording_input_open(reading, &input));
    OWNED(pipeline) *pipeline = pipeline_new(input.source, &load->pipeline);
    OWNED(symbols) *symbols = symbols_for(pipeline, load);
    TRY(pipeline_run(
        pipeline, &(struct sink){.sample = place_frames, .record = observe, .context = symbols}));
    TRY(bundle_write(symbols, root, file_count));

    // tar follows the link, which spares a copy of the largest file.
    g_autofree char *recording = g_canonicalize_filename(reading->input, NULL);
    g_autofree char *link = g_build_filename(root, "perf.data", NULL);
    if (g_mkdir_with_parents(root, 0700) != 0 || symlink(recording, link) != 0)
        return error_from_errno(errno, "cannot create %s", link);
    return NULL;
}

// tar's option, or NULL if the name promises another format.
static const char *compression_for(const char *path)
{
    static const struct {
        const char *extension, *option;
    } formats[] = {
        {".tar", "--no-auto-compress"},
        {".gz", "--gzip"},
        {".tgz", "--gzip"},
        {".xz", "--xz"},
        {".zst", "--zstd"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (!g_ascii_strcasecmp(result_extension(path, ".tar"), formats[i].extension))
            return formats[i].option;
    return NULL;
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
    // Standard output is inherited: GLib would close it on exec if it were passed.
    int fd = output->path ? fileno(output->stream) : -1;
    if (!g_spawn_async_with_fds(directory, (char **)command, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &child,
                                -1, fd, -1, &failure))
        return error_new("%s; install GNU tar", failure->message);
    if (waitpid(child, &status, 0) != child)
        return error_from_errno(errno, "cannot wait for tar");
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)
        return error_from_errno(EPIPE, "cannot write %s", path);
    if (status != 0)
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
    OWNED_READING reading = {0};
    reading_parse(&syntax, argc, argv, &reading, &reading);
    OWNED(output) *output = NULL;
    TRY(result_open(&reading, 0600, &output));
    if (!compression_for(reading.output))
        return error_usage(
            "cannot write a %s file; name one that ends in .tar, .tar.gz, .tar.xz or .tar.zst",
            result_extension(reading.output, ""));
    g_autoptr(GError) failure = NULL;
    g_autofree char *staging = g_dir_make_tmp("unspool-XXXXXX", &failure);
    if (!staging)
        return error_new("%s; set TMPDIR", failure->message);

    g_autofree char *name = bundle_name(reading.output);
    g_autofree char *root = g_build_filename(staging, name, NULL);
    size_t file_count = 0;
    struct error *error =
        gather(&reading, root, &file_count) ?: run_tar(staging, name, reading.output, output);
    nftw(staging, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    g_autofree char *word = text_shell_word(name);
    if (!error)
        diag_note("bundled the recording and %zu files; unpack it, and read it with "
                  "-i %s/perf.data --symfs %s",
                  file_count, word, word);
    return error;
}

const struct command command_archive = {"archive", "bundle a recording with the binaries it needs",
                                        run};
