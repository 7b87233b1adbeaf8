// SPDX-License-Identifier: GPL-3.0-or-later
// A process is asked some time after its sample was taken, and the records of that time are still
// to come. So an answer holds from the moment of asking, unless there is evidence for the past.
#include "capture/live/mapping_check.h"

#include "capture/live/file_stamp.h"
#include "capture/live/mapping_links.h"
#include "capture/live/moved_data.h"
#include "capture/live/moved_text.h"
#include "perfdata/mapping_note.h"
#include "process/mapped_file.h"

enum {
    REST_FACTOR = 100,        // so that routine checks of one process take a hundredth of the time
    SHARED_FACTOR = 25,       // and those of all processes a twenty-fifth
    SHARED_BURST = 100000000, // nanoseconds
    TEXT_ATTEMPTS = 4,        // the program may not have finished copying
    HUGE_PAGE_SIZE = 2 << 20,
};

// The times are those at which the process was last asked.
struct checks {
    uint64_t process; // its serial
    uint64_t listed_at, compared_at, text_sought_at;
    uint64_t next_routine;
    // As of `compared_at`. It is kept while it holds code that records may yet explain, and
    // for data addresses.
    proc_maps listing;
    const struct space *compared_space;
    struct checked_links links;
    const struct proc_mapping *told; // of the listing; the last whose record is still to come
    uint64_t text_covered_at;
    unsigned text_attempts;
};

struct mapping_checker {
    struct mapping_oracle oracle; // first, so that a pointer to it is one to the checker
    struct snapshot snapshot;
    VEC(struct checks) checks; // by the index of the process
    uint64_t busy_until;
};

static void checks_clear(struct checks *checks)
{
    proc_maps_clear(&checks->listing);
    idmap_clear(&checks->links.in_place);
}

static void list_afresh(struct snapshot *snapshot, int32_t pid)
{
    size_t before = snapshot->records->len;
    CLEANUP(vec_cleanup) thread_list threads = {0};
    threads_of_process(pid, &threads);
    mapping_note_append(snapshot->records, snapshot->time,
                        (struct mapping_note){MAPPINGS_LISTED, .pid = pid});
    if (!snapshot_threads(snapshot, &threads))
        g_byte_array_set_size(snapshot->records, before);
}

// Whether both are of one file, or of none.
static bool is_same_source(const struct mapping *known, const struct proc_mapping *map)
{
    if (!known->binary)
        return !map->inode && path_is_transient(map->path);
    return binary_has_path(known->binary, map->path);
}

static bool is_same_code(const struct mapping *known, const struct proc_mapping *map)
{
    return known->start < map->end && map->start < known->end && is_same_source(known, map) &&
           (!known->binary || known->offset - known->start == map->offset - map->start);
}

static bool is_explained(const struct space *space, const struct proc_mapping *map)
{
    const struct mapping *first = space_find(space, map->start),
                         *last = space_find(space, map->end - 1);
    return first && last && is_same_code(first, map) && is_same_code(last, map);
}

static bool has_other_code(const struct space *space, const struct proc_mapping *map)
{
    const struct mapping *known = space_find_first(space, map->start, map->end);
    while (known && is_same_code(known, map))
        known = space_find_first(space, known->end, map->end);
    return known;
}

static const struct proc_mapping *find_listed(const proc_maps *maps, uint64_t address)
{
    size_t low = 0, high = maps->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (maps->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < maps->count && maps->items[low].start <= address ? &maps->items[low] : NULL;
}

// Whether the same code has gone from another address. If not, its record is still to come.
static bool has_been_moved(const struct space *space, const proc_maps *maps,
                           const struct proc_mapping *map)
{
    uint64_t size = map->end - map->start;
    SPACE_FOREACH(known, space) {
        uint64_t known_size = known->end - known->start;
        bool fits = known->binary ? map->offset - known->offset < known_size : size == known_size;
        if (!fits || !is_same_source(known, map))
            continue;
        uint64_t origin = known->start + (known->binary ? map->offset - known->offset : 0);
        const struct proc_mapping *now = find_listed(maps, origin);
        if (!now || !is_same_code(known, now))
            return true;
    }
    return false;
}

// Unloading takes all of a file away. If the rest is still there, no such record is to come, though
// that of an mmap() over the text may be.
static bool covers_loaded_file(const struct space *space, const proc_maps *maps,
                               const struct proc_mapping *map)
{
    const struct mapping *known = space_find_first(space, map->start, map->end);
    bool may_be_filling_huge_pages = map->is_writable && map->end - map->start >= HUGE_PAGE_SIZE;
    if (!known || !known->binary || is_same_source(known, map) || may_be_filling_huge_pages)
        return false;
    return (map > maps->items && is_same_source(known, map - 1)) ||
           (map < &vec_last(maps) && is_same_source(known, map + 1));
}

static bool is_moved_text(const struct task *task, const struct proc_mapping *map)
{
    CLEANUP(proc_maps_clear) proc_maps maps = {0};
    proc_maps_read(task->pid, task->tid, &maps);
    for (size_t i = moved_text_restore(task->pid, task->tid, &maps); i > 0; i--) {
        const struct proc_mapping *text = &maps.items[maps.count - i];
        if (text->start < map->end && map->start < text->end)
            return true;
    }
    return false;
}

// Whether the list is from after an exec, when the libraries that both programs have would seem to
// have moved.
static bool is_of_next_program(const struct task *task, const proc_maps *maps)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", task->tid);
    g_autofree char *program = g_file_read_link(link, NULL);
    if (!program)
        return false;
    SPACE_FOREACH(known, task->space) {
        if (known->binary && is_same_source(known, &(struct proc_mapping){.path = program}))
            return false;
    }
    VEC_FOREACH(map, maps) {
        if (!map->is_executable || !g_str_equal(map->path, program))
            continue;
        // A program that was only renamed is still in its place.
        const struct mapping *known = space_find(task->space, map->start);
        return !known || known->start != map->start || known->end != map->end;
    }
    return false;
}

// Returns false if the list has code that later records may explain.
static bool follow_moves(struct snapshot *snapshot, const struct task *task, const proc_maps *maps,
                         uint64_t ip)
{
    enum {
        SUSPECTS_MAX = 64
    };
    unsigned suspects = 0;
    VEC_FOREACH(map, maps) {
        if (!map->is_executable || g_str_equal(map->path, "[vsyscall]") ||
            is_explained(task->space, map))
            continue;
        if (!suspects++ && is_of_next_program(task, maps))
            return true;
        bool has_sample = ip >= map->start && ip < map->end && !space_find(task->space, ip);
        if (!has_sample && !covers_loaded_file(task->space, maps, map) &&
            (suspects > SUSPECTS_MAX || !has_been_moved(task->space, maps, map)))
            continue;
        // Where nothing else was, the moment of the move makes no difference.
        if (!has_other_code(task->space, map)) {
            snapshot_mapping(snapshot, map, task->pid);
        } else if (path_is_transient(map->path) && is_moved_text(task, map)) {
            // The space is right. A new list rids it of the copy's old address, and so of
            // suspicion.
            struct snapshot later = *snapshot;
            later.time = capture_clock_now();
            list_afresh(&later, task->pid);
            return true;
        } else {
            mapping_note_append(
                snapshot->records, snapshot->time,
                (struct mapping_note){MAPPINGS_UNKNOWN, task->pid, map->start, map->end});
        }
    }
    return !suspects;
}

// Returns whether it found any.
static bool restore_text(struct snapshot *snapshot, const struct task *task)
{
    CLEANUP(proc_maps_clear) proc_maps maps = {0};
    proc_maps_read(task->pid, task->tid, &maps);
    size_t before = snapshot->records->len;
    for (size_t i = moved_text_restore(task->pid, task->tid, &maps); i > 0; i--) {
        const struct proc_mapping *text = &maps.items[maps.count - i];
        if (!is_explained(task->space, text))
            snapshot_mapping(snapshot, text, task->pid);
    }
    return snapshot->records->len > before;
}

// A file that has not changed since before the sample holds the code that the sample ran.
static void restamp_files(struct snapshot *snapshot, const struct task *task)
{
    SPACE_FOREACH(known, task->space) {
        uint64_t inode = known->binary ? binary_unstamped_inode(known->binary) : 0;
        if (!inode || !file_has_rested(binary_path(known->binary), inode, snapshot->time))
            continue;
        struct proc_mapping map = {known->start,
                                   known->end,
                                   known->offset,
                                   inode,
                                   .is_readable = true,
                                   .is_executable = true,
                                   .path = (char *)binary_path(known->binary)};
        snapshot_mapping(snapshot, &map, task->pid);
    }
}

// `ip` is 0 for a sample in the kernel.
static bool may_lack_text(struct checks *checks, const struct task *task, uint64_t ip,
                          uint64_t time)
{
    if (checks->text_covered_at != task->process->text_covered_at) {
        checks->text_covered_at = task->process->text_covered_at;
        checks->text_attempts = TEXT_ATTEMPTS;
    }
    if (!checks->text_attempts || time <= checks->text_sought_at)
        return false;
    const struct mapping *mapping = space_find(task->space, ip);
    return checks->text_attempts == TEXT_ATTEMPTS || (mapping && mapping_is_generated(mapping));
}

static void check_moves(struct mapping_checker *checker, struct checks *checks,
                        const struct task *task, const struct record *record, uint64_t ip)
{
    bool is_outdated = checker->snapshot.time > checks->compared_at;
    if (!is_outdated && (!checks->listing.count || task->space == checks->compared_space))
        return;
    uint64_t now = capture_clock_now();
    bool is_routine = !ip || space_find(task->space, ip);
    bool is_resting =
        checker->busy_until > now + SHARED_BURST || (is_outdated && now < checks->next_routine);
    if (is_routine && is_resting && links_confirm(&checks->links, task, record))
        return;
    uint64_t before = clock_now(CLOCK_THREAD_CPUTIME_ID);
    if (is_outdated) {
        proc_maps_clear(&checks->listing);
        proc_maps_read(task->pid, task->tid, &checks->listing);
        checks->told = NULL;
        checks->compared_at = now;
        checks->next_routine = now + REST_FACTOR * (clock_now(CLOCK_THREAD_CPUTIME_ID) - before);
    }
    checks->compared_space = task->space;
    if (follow_moves(&checker->snapshot, task, &checks->listing, ip) &&
        !checker->snapshot.has_all_maps)
        proc_maps_clear(&checks->listing);
    checker->busy_until = MAX(checker->busy_until, now) +
                          SHARED_FACTOR * (clock_now(CLOCK_THREAD_CPUTIME_ID) - before);
}

static void check_data(const struct snapshot *snapshot, struct checks *checks,
                       const struct task *task, uint64_t address)
{
    const struct proc_mapping *listed = find_listed(&checks->listing, address);
    bool is_told = listed == checks->told && data_space_find(task->data, address);
    if (listed && !is_told && checks->compared_at >= snapshot->time &&
        moved_data_follow(snapshot, task->data, task->pid, address, listed, checks->compared_at))
        checks->told = listed;
}

static void ask(struct mapping_oracle *oracle, const struct task *task, const struct record *record,
                GByteArray *records)
{
    struct mapping_checker *checker = (struct mapping_checker *)oracle;
    const struct process *process = task->process;
    if (task->pid <= 0 || (!task->space && !task->hidden))
        return;
    vec_extend_to(&checker->checks, process->index + 1);
    struct checks *checks = &checker->checks.items[process->index];
    if (checks->process != process->serial) {
        checks_clear(checks);
        *checks = (struct checks){.process = process->serial};
    }

    struct snapshot *snapshot = &checker->snapshot;
    snapshot->records = records;
    snapshot->time = record->time;
    struct sample sample;
    if (!record->event || !sample_parse(record, &sample))
        sample = (struct sample){0};
    bool is_in_user = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
    uint64_t ip = is_in_user ? sample.ip : 0;
    if (process->has_changed_file)
        restamp_files(snapshot, task);
    if (may_lack_text(checks, task, ip, record->time)) {
        uint64_t now = capture_clock_now();
        checks->text_attempts--;
        // What is found may be covered again, by a record from before the time of asking.
        checks->text_sought_at = restore_text(snapshot, task) ? 0 : now;
    }
    if (task->hidden && record->time > checks->listed_at) {
        snapshot->time = checks->listed_at = capture_clock_now();
        list_afresh(snapshot, task->pid);
    } else if (!task->hidden) {
        check_moves(checker, checks, task, record, ip);
        if (sample.address)
            check_data(snapshot, checks, task, sample.address);
    }
    struct cursor made = cursor_over(records->data, records->len);
    for (struct record each; records->len && record_parse(&made, NULL, &each);)
        file_stamp_mark(&each);
}

struct mapping_checker *mapping_checker_new(const struct snapshot *model)
{
    struct mapping_checker checker = {{ask}, .snapshot = *model};
    return g_memdup2(&checker, sizeof checker);
}

void mapping_checker_free(struct mapping_checker *checker)
{
    VEC_FOREACH(checks, &checker->checks)
        checks_clear(checks);
    vec_free(&checker->checks);
    g_free(checker);
}

struct mapping_oracle *mapping_checker_oracle(struct mapping_checker *checker)
{
    return &checker->oracle;
}
