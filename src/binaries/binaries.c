// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/binary.h"

#include "base/diag.h"
#include "binaries/cache.h"
#include "binaries/elf_file.h"

#include <inttypes.h>
#include <sys/utsname.h>

enum {
    PROMPT_COPY_MAX = 64 << 20 // a larger one would keep the samples waiting
};

static void binary_free(void *pointer)
{
    struct binary *binary = pointer;
    fd_cleanup(&binary->held_fd);
    g_free(binary->problem);
    g_free(binary->path);
    g_free(binary);
}

struct binaries *binaries_new(const struct binaries_options *options)
{
    struct binaries *binaries = g_new0(struct binaries, 1);
    struct utsname running;
    binaries->symfs = options->symfs;
    binaries->is_live = options->is_live;
    binaries->is_same_release =
        uname(&running) == 0 && g_strcmp0(options->kernel_release, running.release) == 0;
    if (!options->symfs && !options->is_live)
        binaries->downloader = downloader_new();
    pthread_mutex_init(&binaries->lock, NULL);
    binaries->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, binary_free);
    return binaries;
}

void binaries_free(struct binaries *binaries)
{
    g_hash_table_destroy(binaries->by_identity);
    downloader_free(binaries->downloader);
    g_free(binaries);
}

bool binaries_are_live(const struct binaries *binaries)
{
    return binaries->is_live;
}

const char *binaries_symfs(const struct binaries *binaries)
{
    return binaries->symfs;
}

// Equal for two mappings of one file.
static char *identity_text(const struct file_identity *identity)
{
    if (g_str_equal(identity->path, "[vdso]"))
        return g_strdup(identity->is_32_bit_address ? "vdso32" : "vdso");
    if (identity->build_id.size)
        return g_strconcat(build_id_format(&identity->build_id).text, " ", identity->path, NULL);
    return g_strdup_printf("%x:%x:%" PRIx64 ":%" PRIx64 " %s", identity->major, identity->minor,
                           identity->inode, identity->generation, identity->path);
}

static struct binary *binary_new(struct binaries *binaries, const struct file_identity *identity)
{
    struct binary *binary = g_new(struct binary, 1);
    *binary = (struct binary){.set = binaries,
                              .index = g_hash_table_size(binaries->by_identity),
                              .path = g_strdup(identity->path),
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .recorded = *identity,
                              .build_id = identity->build_id,
                              .held_fd = -1};
    binary->recorded.path = binary->path;
    // perf lists only the vDSO of its own word size.
    if (binary_is_vdso(binary) && identity->is_32_bit_address)
        binary->build_id = (struct build_id){0};
    return binary;
}

// Returns whether it opened the file.
static bool hold_open(struct binary *binary, const struct file_identity *identity)
{
    LOCK_FOR_SCOPE(&binary->lock);
    // A JIT compiler may map one memfd thousands of times.
    bool has_failed = binary->failed_in_pid == identity->pid;
    // The newest process is the likeliest to be still there when the file is needed.
    binary->recorded.pid = identity->pid;
    binary->recorded.start = identity->start;
    binary->recorded.end = identity->end;
    if (binary->held_fd >= 0 || has_failed)
        return false;
    g_autofree char *mismatch = NULL;
    binary->held_fd = binary_search(binary, &mismatch);
    if (binary->held_fd < 0)
        binary->failed_in_pid = identity->pid;
    return binary->held_fd >= 0;
}

static void let_go(struct binary *binary)
{
    LOCK_FOR_SCOPE(&binary->lock);
    close(binary->held_fd);
    binary->held_fd = -1;
}

struct binary *binaries_intern(struct binaries *binaries, const struct file_identity *identity)
{
    g_autofree char *text = identity_text(identity);
    LOCK_FOR_SCOPE(&binaries->lock);
    struct binary *binary = g_hash_table_lookup(binaries->by_identity, text);
    if (!binary) {
        binary = binary_new(binaries, identity);
        g_hash_table_insert(binaries->by_identity, g_steal_pointer(&text), binary);
    }
    if (binaries->is_live && hold_open(binary, identity) && !binary_is_vdso(binary)) {
        struct binary **pin = &binaries->pinned[binaries->pin_count++ % PINNED_MAX];
        if (*pin)
            let_go(*pin);
        *pin = binary;
    }
    return binary;
}

uint32_t binary_index(const struct binary *binary)
{
    return binary->index;
}

const char *binary_path(const struct binary *binary)
{
    return binary->path;
}

bool binary_is_vdso(const struct binary *binary)
{
    return g_str_equal(binary->path, "[vdso]");
}

static char *describe_absence(const struct binary *binary, const char *mismatch)
{
    const char *remedy = "give --symfs a directory that holds the recorded file";
    if (mismatch)
        return g_strdup_printf("file changed: %s %s; %s", binary->path, mismatch, remedy);
    if (!binary->build_id.size)
        return g_strdup_printf("file missing: %s; %s", binary->path, remedy);
    return g_strdup_printf("file missing: %s, with build id %s; %s", binary->path,
                           build_id_format(&binary->build_id).text, remedy);
}

static void learn_identity(struct binary *binary, int fd)
{
    const struct binaries *set = binary->set;
    binary->has_recorded_key = binary->build_id.size || binary->stamp.size;
    if (binary->has_recorded_key)
        return;
    if ((set->symfs || !binary->recorded.inode) && !binary_is_vdso(binary))
        binary->problem = g_strdup_printf("the recording has no build id for %s, so it could not "
                                          "be checked that this is the file that ran",
                                          binary->path);
    binary->build_id = file_build_id(fd);
    if (!binary->build_id.size && set->is_live)
        binary->stamp = file_stamp(fd);
}

// No descriptor is kept between calls, since a recording may hit thousands of files.
int binary_open(struct binary *binary)
{
    LOCK_FOR_SCOPE(&binary->lock);
    if (binary->was_sought && binary->state != BINARY_FOUND)
        return -1;
    g_autofree char *mismatch = NULL;
    int fd = binary_search(binary, &mismatch);
    if (binary->was_sought)
        return fd;
    binary->was_sought = true;
    binary->state = fd >= 0 ? BINARY_FOUND : mismatch ? BINARY_CHANGED : BINARY_MISSING;
    if (fd >= 0)
        learn_identity(binary, fd);
    else
        binary->problem = describe_absence(binary, mismatch);
    return fd;
}

enum binary_state binary_state(struct binary *binary)
{
    {
        LOCK_FOR_SCOPE(&binary->lock);
        if (binary->was_sought)
            return binary->state;
    }
    int fd = binary_open(binary);
    fd_cleanup(&fd);
    return binary->state;
}

const char *binary_problem(struct binary *binary)
{
    binary_state(binary);
    return binary->problem;
}

struct build_id binary_build_id(struct binary *binary)
{
    binary_state(binary);
    return binary->build_id;
}

struct build_id binary_key(struct binary *binary)
{
    return binary_build_id(binary).size ? binary->build_id : binary->stamp;
}

bool binary_has_recorded_key(struct binary *binary)
{
    return binary_state(binary) == BINARY_FOUND && binary->has_recorded_key;
}

int binary_open_debug(struct binary *binary, bool may_download)
{
    return debug_file_search(binary, may_download, &(bool){false});
}

// A handle maps its file, and while recording, the original may be overwritten at any moment.
static int open_steady_copy(struct binary *binary, int fd)
{
    if (!binary->set->is_live || binary_is_vdso(binary) || fd < 0 ||
        file_size(fd) > PROMPT_COPY_MAX)
        return -1;
    struct build_id key = binary_key(binary);
    error_free(cache_store(&key, "elf", fd)); // binary_keep() will tell
    int copy = cache_open(NULL, &key, "elf");
    return binary->build_id.size ? file_if_build_id(copy, &key) : copy;
}

Elf *binary_open_elf(struct binary *binary)
{
    OWNED_FD fd = binary_open(binary);
    OWNED_FD copy = open_steady_copy(binary, fd);
    return elf_from_fd(file_size(copy) >= file_size(fd) ? copy : fd);
}

Elf *binary_open_debug_elf(struct binary *binary, bool may_download)
{
    OWNED_FD fd = binary_open_debug(binary, may_download);
    return elf_from_fd(fd);
}

void binary_keep(struct binary *binary)
{
    OWNED_FD fd = binary_open(binary);
    struct build_id key = binary_key(binary);
    if (fd < 0 || !key.size)
        return;
    struct error *error = cache_store(&key, "elf", fd);
    bool is_elsewhere = false;
    OWNED_FD debug_fd = debug_file_search(binary, false, &is_elsewhere);
    if (!error && is_elsewhere)
        error = cache_store(&key, "debug", debug_fd);
    if (error)
        diag_warn("cannot keep a copy of %s: %s", binary->path, error->message);
    error_free(error);
}
