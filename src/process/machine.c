// SPDX-License-Identifier: GPL-3.0-or-later
#include "process/machine.h"

#include "binaries/notes.h"
#include "perfdata/counts.h"
#include "perfdata/mapping_note.h"
#include "perfdata/note.h"
#include "process/data_space.h"
#include "process/kernel_history.h"
#include "process/lookahead.h"
#include "process/mapped_file.h"

#include <stdio.h>

enum {
    SECOND = 1000000000,
    EXIT_GRACE = SECOND,
    SMALL_POOL = 1 << 16, // cells, which take a few milliseconds to copy
};

// The latest holders of one number, as a tid and as a pid. They stay after an exit, because a
// thread is still sampled on its way out.
struct holder {
    int32_t number;
    uint32_t thread;
    int32_t thread_pid;
    bool is_named;      // by a record, so that a fork passes the name on
    bool is_needed;     // while compacting
    uint64_t exit_time; // of the thread, or 0
    const char *comm;   // NULL until there is a thread
    uint64_t edges_before_thread;
    struct process *process;
    const struct space *space, *data;
    uint64_t listed_at; // when the recorder last read all of its mappings
    struct doubt doubt;
    struct undated_doubt undated;
};

struct machine {
    const struct recording *recording;
    struct binaries *binaries;
    struct kernel_history *kernel;
    const struct kernel_view *sampled_view; // the present one, if it has been frozen
    struct space_pool *spaces;
    GStringChunk *names;
    struct space_pool *data_spaces; // or NULL
    GStringChunk *data_names;       // or NULL
    struct idmap holder_by_number;
    VEC(struct holder *) holders;
    VEC(struct process *) processes; // by index; NULL where one has been forgotten
    VEC(uint32_t) free_indexes;
    uint32_t thread_count;
    uint64_t process_count;
    uint64_t time, compacted_at;
    size_t compacted_size; // of the pool
    struct listed_ids listed_ids;
    struct lookahead *lookahead;
    struct gaps gaps;
    // From when on a loss that no ring reported may have happened, or UINT64_MAX. To find that out
    // takes a pass over the file, so it is presumed to be 0 until that makes much difference.
    uint64_t untold_start;
    bool is_untold_presumed;
};

static bool has_successor(void *lookahead, const struct file_identity *file)
{
    return lookahead_has_successor(lookahead, file);
}

struct machine *machine_new(const struct source *source, struct binaries *binaries)
{
    const struct recording *recording = source->recording;
    struct machine *machine = g_new0(struct machine, 1);
    machine->recording = recording;
    machine->binaries = binaries;
    machine->kernel = kernel_history_new(recording);
    machine->spaces = space_pool_new();
    machine->names = g_string_chunk_new(1024);
    machine->listed_ids.recording = recording;
    machine->lookahead = lookahead_new(source);
    machine->untold_start = UINT64_MAX;
    if (binaries && !recording->is_ours && !source->live) {
        binaries_ask_for_successors(binaries, has_successor, machine->lookahead);
        machine->is_untold_presumed = source->ends_with_losses;
        machine->untold_start = source->ends_with_losses ? 0 : UINT64_MAX;
    }
    // The recorder checks its data spaces, but names nothing.
    VEC_FOREACH(event, &recording->events) {
        if (source->live && (*event)->attr.sample_type & PERF_SAMPLE_ADDR)
            machine->data_spaces = machine->data_spaces ?: space_pool_new();
    }
    return machine;
}

void machine_name_data(struct machine *machine)
{
    machine->data_spaces = machine->data_spaces ?: space_pool_new();
    machine->data_names = machine->data_names ?: g_string_chunk_new(1024);
}

void machine_free(struct machine *machine)
{
    VEC_FOREACH(holder, &machine->holders)
        g_free(*holder);
    VEC_FOREACH(process, &machine->processes)
        g_free(*process);
    vec_free(&machine->holders);
    vec_free(&machine->processes);
    vec_free(&machine->free_indexes);
    kernel_history_free(machine->kernel);
    idmap_clear(&machine->holder_by_number);
    listed_ids_clear(&machine->listed_ids);
    lookahead_free(machine->lookahead);
    g_string_chunk_free(machine->names);
    space_pool_free(machine->spaces);
    g_clear_pointer(&machine->data_spaces, space_pool_free);
    g_clear_pointer(&machine->data_names, g_string_chunk_free);
    g_free(machine);
}

static struct holder *holder_of(struct machine *machine, int32_t number)
{
    uint32_t index =
        idmap_intern(&machine->holder_by_number, (uint32_t)number, 0, machine->holders.count);
    if (index == machine->holders.count) {
        struct holder fresh = {.number = number, .thread_pid = number};
        vec_push(&machine->holders, g_memdup2(&fresh, sizeof fresh));
    }
    return machine->holders.items[index];
}

static void start_process(struct machine *machine, int32_t pid, uint64_t time,
                          const struct holder *parent)
{
    struct process *process = g_new(struct process, 1);
    *process = (struct process){
        .serial = ++machine->process_count,
        .index = machine->free_indexes.count
                     ? machine->free_indexes.items[--machine->free_indexes.count]
                     : vec_push(&machine->processes, NULL),
        .pid = pid,
        .start_time = time,
        .parent = parent ? parent->process : NULL,
    };
    machine->processes.items[process->index] = process;
    struct holder *holder = holder_of(machine, pid);
    holder->space = parent ? parent->space : NULL;
    holder->data = parent ? parent->data : NULL;
    holder->doubt =
        parent ? parent->doubt : (struct doubt){.edges = time ? machine->gaps.edges : 0};
    holder->undated = parent ? parent->undated : (struct undated_doubt){0};
    holder->process = process;
}

static struct holder *process_of(struct machine *machine, int32_t pid)
{
    struct holder *holder = holder_of(machine, pid);
    if (!holder->process)
        start_process(machine, pid, 0, NULL);
    return holder;
}

static struct holder *thread_of(struct machine *machine, int32_t pid, int32_t tid)
{
    struct holder *holder = holder_of(machine, tid);
    if (!holder->comm) {
        char unnamed[16];
        snprintf(unnamed, sizeof unnamed, ":%d", tid);
        holder->comm = g_string_chunk_insert_const(machine->names, tid ? unnamed : "swapper");
        holder->thread = machine->thread_count++;
        holder->thread_pid = pid;
        holder->edges_before_thread = machine->gaps.edges;
    }
    return holder;
}

static inline struct task task_with(const struct holder *thread, const struct holder *process,
                                    const struct kernel_view *kernel, struct exec_doubt exec)
{
    return (struct task){
        thread->thread,    process->number,
        thread->number,    exec.hidden | (process->doubt.lacks_mappings ? HIDDEN_MAPPINGS : 0),
        thread->comm,      process->process,
        process->space,    kernel,
        exec.random_space, process->undated.doubt.lasting,
        process->data};
}

static void date_untold_loss(struct machine *machine)
{
    if (machine->is_untold_presumed)
        machine->untold_start = lookahead_untold_loss(machine->lookahead);
    machine->is_untold_presumed = false;
}

static void weigh_untold_loss(struct machine *machine, struct holder *process,
                              const struct record *record, struct exec_doubt *known)
{
    bool is_new = process->undated.space != process->space;
    struct exec_doubt doubt =
        undated_doubt_weigh(&process->undated, machine->spaces, process->space, record);
    if (is_new && undated_doubt_is_grave(&process->undated))
        date_untold_loss(machine);
    if (record->time < machine->untold_start)
        return;
    if (!(known->hidden & HIDDEN_EXEC))
        known->random_space = doubt.random_space;
    known->hidden |= doubt.hidden;
}

struct task machine_task(struct machine *machine, const struct record *record)
{
    struct thread_ids ids = record_thread(record);
    if (!machine->sampled_view)
        machine->sampled_view = kernel_history_freeze(machine->kernel);
    struct holder *thread = thread_of(machine, ids.pid, ids.tid);
    struct holder *process =
        ids.pid == ids.tid && thread->process ? thread : process_of(machine, ids.pid);
    struct exec_doubt exec = {0};
    if (machine->gaps.edges && machine->binaries) {
        date_untold_loss(machine);
        doubt_update(&process->doubt, &machine->gaps, machine->spaces, &process->space);
        // An exec ends all other threads.
        bool is_survivor =
            thread != process && thread->edges_before_thread <= process->doubt.earlier_edges;
        exec = doubt_weigh_exec(&process->doubt, &machine->gaps, record, is_survivor);
    }
    if (record->time >= machine->untold_start)
        weigh_untold_loss(machine, process, record, &exec);
    return task_with(thread, process, machine->sampled_view, exec);
}

void machine_expect_loss(struct machine *machine, uint64_t time)
{
    if (!machine->recording->is_ours && time > machine->time)
        gaps_expect(&machine->gaps, time);
}

static struct task task_of(struct machine *machine, int32_t pid, int32_t tid)
{
    const struct holder *thread = thread_of(machine, pid, tid);
    return task_with(thread, process_of(machine, pid), kernel_history_view(machine->kernel),
                     (struct exec_doubt){0});
}

static struct task no_task(const struct machine *machine)
{
    return (struct task){.thread = NO_ID, .kernel = kernel_history_view(machine->kernel)};
}

static struct task apply_fork(struct machine *machine, const struct record *record)
{
    struct fork_record fork;
    // perf makes up a fork for each thread that it found running. Their own records follow.
    if (!fork_record_parse(record, &fork) || (record->misc & PERF_RECORD_MISC_FORK_EXEC) ||
        (!record->time && (!fork.time || fork.time == UINT64_MAX)))
        return no_task(machine);
    const struct holder parent = *holder_of(machine, fork.parent_tid);
    struct holder *child = holder_of(machine, fork.tid);
    child->thread_pid = fork.pid;
    child->exit_time = 0;
    child->edges_before_thread = machine->gaps.edges;
    child->is_named = parent.is_named;
    child->comm = parent.is_named ? parent.comm : NULL;
    if (child->comm)
        child->thread = machine->thread_count++;
    if (fork.pid != fork.parent_pid)
        start_process(machine, fork.pid, record->time, process_of(machine, fork.parent_pid));
    return task_of(machine, fork.pid, fork.tid);
}

static struct task apply_exit(struct machine *machine, const struct record *record)
{
    struct fork_record exit;
    if (!fork_record_parse(record, &exit))
        return no_task(machine);
    holder_of(machine, exit.tid)->exit_time = record->time;
    if (exit.tid == exit.pid)
        process_of(machine, exit.pid)->process->end_time = record->time;
    return task_of(machine, exit.pid, exit.tid);
}

static struct task apply_comm(struct machine *machine, const struct record *record)
{
    struct comm_record comm;
    if (!comm_record_parse(record, &comm))
        return no_task(machine);
    struct holder *thread = thread_of(machine, comm.pid, comm.tid);
    thread->comm = g_string_chunk_insert_const(machine->names, comm.comm);
    thread->is_named = true;
    if (comm.is_exec) {
        struct process *replaced = holder_of(machine, comm.pid)->process;
        if (replaced)
            replaced->end_time = record->time;
        start_process(machine, comm.pid, record->time, NULL);
    }
    return task_of(machine, comm.pid, comm.tid);
}

static bool covers_text(const struct space *space, const struct mmap_record *mmap)
{
    const struct mapping *old =
        space_find(space, mmap->start + mmap->size / 2)
            ?: space_find_first(space, mmap->start, mmap->start + mmap->size);
    return old && old->binary && path_is_transient(mmap->path);
}

static void map_data(struct machine *machine, struct holder *process,
                     const struct mmap_record *mmap, bool was_found)
{
    struct space_pool *pool = machine->data_spaces;
    if (machine->data_names)
        process->data = data_space_drop_covered(pool, process->data, process->space, mmap);
    process->data = data_space_map(pool, machine->data_names, process->data, mmap, was_found);
}

static struct task apply_mmap(struct machine *machine, const struct record *record)
{
    struct mmap_record mmap;
    if (!mmap_record_parse(record, &mmap) || mmap.is_kernel || mmap.start + mmap.size <= mmap.start)
        return no_task(machine);
    struct holder *process = process_of(machine, mmap.pid);
    // An exec may follow an exit: that of the main thread, or the one made up for a set-uid
    // program.
    if (mmap.tid == mmap.pid)
        process->exit_time = 0;
    if (!machine->gaps.end)
        doubt_update(&process->doubt, &machine->gaps, machine->spaces, &process->space);
    if (covers_text(process->space, &mmap))
        process->process->text_covered_at = record->time;
    if (machine->data_spaces)
        map_data(machine, process, &mmap, !record->time || record->time == process->listed_at);
    struct mapping mapping = {mmap.start, mmap.start + mmap.size, .offset = mmap.offset};
    if (mmap.is_executable) {
        struct file_identity identity;
        if (file_of_mmap(&mmap, &identity)) {
            listed_ids_complete(&machine->listed_ids, record->time, &identity);
            mapping.binary = binaries_intern(machine->binaries, &identity);
            process->process->has_changed_file |= binary_unstamped_inode(mapping.binary) != 0;
        }
        process->space = space_map(machine->spaces, process->space, &mapping);
    } else {
        process->space = space_unmap(machine->spaces, process->space, mapping.start, mapping.end);
    }
    return task_of(machine, mmap.pid, mmap.tid);
}

static void apply_mapping_note(struct machine *machine, const struct mapping_note *note,
                               uint64_t time)
{
    if (note->news == MAPPINGS_UNKNOWN && note->start < note->end) {
        struct holder *process = process_of(machine, note->pid);
        // It may be a copy of the text that is not finished, whose record will then cover nothing.
        process->process->text_covered_at = time;
        process->space = space_unmap(machine->spaces, process->space, note->start, note->end);
        process->doubt.lacks_mappings = true;
    } else if (note->news == MAPPINGS_LISTED) {
        struct holder *process = process_of(machine, note->pid);
        process->space = process->data = NULL;
        process->listed_at = time;
        process->doubt = (struct doubt){.edges = machine->gaps.edges};
    }
}

static struct task apply_note(struct machine *machine, const struct record *record)
{
    struct note note;
    struct count count;
    struct mapping_note mappings;
    if (!note_parse(record, &note))
        return no_task(machine);
    if (note.kind == NOTE_VDSO && machine->binaries) {
        binaries_read_vdso_note(machine->binaries, note.payload);
    } else if (note.kind == NOTE_FILE && machine->binaries) {
        binaries_read_file_note(machine->binaries, note.payload);
    } else if (note.kind == NOTE_JIT) {
        int32_t pid = (int32_t)cursor_u32(&note.payload);
        return task_of(machine, pid, pid);
    } else if (mapping_note_parse(record, &mappings)) {
        apply_mapping_note(machine, &mappings, record->time);
    } else if (count_parse(record, &count) && count.tid != COUNT_TOTAL) {
        return task_of(machine, count.pid, count.tid);
    }
    return no_task(machine);
}

struct task machine_apply(struct machine *machine, const struct record *record)
{
    machine->time = MAX(machine->time, record->time);
    machine->compacted_at = machine->compacted_at ?: machine->time;
    machine->sampled_view = NULL;
    if (machine->binaries) {
        kernel_history_apply(machine->kernel, record);
        gaps_apply(&machine->gaps, record);
    }
    switch (record->type) {
    case PERF_RECORD_EXIT:
        return apply_exit(machine, record);
    case PERF_RECORD_FORK:
        return apply_fork(machine, record);
    case PERF_RECORD_COMM:
        return apply_comm(machine, record);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return machine->binaries ? apply_mmap(machine, record) : no_task(machine);
    case RECORD_NOTE:
        return apply_note(machine, record);
    default:
        return no_task(machine);
    }
}

static size_t pool_size(const struct machine *machine)
{
    return space_pool_size(machine->spaces) +
           (machine->data_spaces ? space_pool_size(machine->data_spaces) : 0);
}

bool machine_wants_compacting(const struct machine *machine)
{
    size_t cost = machine->compacted_size + machine->holders.count + SMALL_POOL;
    return pool_size(machine) > machine->compacted_size + cost ||
           machine->time - machine->compacted_at > (uint64_t)2 * SECOND * (cost / SMALL_POOL);
}

static void drop_ended_holders(struct machine *machine)
{
    VEC_FOREACH(holder, &machine->holders)
        (*holder)->is_needed = false;
    VEC_FOREACH(item, &machine->holders) {
        struct holder *holder = *item;
        if (holder->exit_time && machine->time - holder->exit_time > EXIT_GRACE)
            continue;
        // A process outlives its main thread for as long as it has another.
        uint32_t leader = idmap_find(&machine->holder_by_number, (uint32_t)holder->thread_pid, 0);
        holder->is_needed = true;
        if (leader != NO_ID)
            machine->holders.items[leader]->is_needed = true;
    }
    idmap_clear(&machine->holder_by_number);
    size_t kept = 0;
    VEC_FOREACH(holder, &machine->holders) {
        if (!(*holder)->is_needed) {
            g_free(*holder);
            continue;
        }
        idmap_intern(&machine->holder_by_number, (uint32_t)(*holder)->number, 0, kept);
        machine->holders.items[kept++] = *holder;
    }
    machine->holders.count = kept;
}

static bool is_current(const struct machine *machine, const struct process *process)
{
    uint32_t index = idmap_find(&machine->holder_by_number, (uint32_t)process->pid, 0);
    return index != NO_ID && machine->holders.items[index]->process == process;
}

static void drop_ended_processes(struct machine *machine)
{
    VEC_FOREACH(process, &machine->processes) {
        if (*process && (*process)->parent && !is_current(machine, (*process)->parent))
            (*process)->parent = NULL;
    }
    VEC_FOREACH(process, &machine->processes) {
        if (*process && !is_current(machine, *process)) {
            vec_push(&machine->free_indexes, (*process)->index);
            g_clear_pointer(process, g_free);
        }
    }
}

static void compact_data_spaces(struct machine *machine)
{
    OWNED_VEC(const struct space **) spaces = {0};
    VEC_FOREACH(holder, &machine->holders)
        vec_push(&spaces, &(*holder)->data);
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    machine->data_spaces =
        space_pool_compact(machine->data_spaces, spaces.items, spaces.count, names);
}

void machine_compact(struct machine *machine, GHashTable *mapped)
{
    drop_ended_holders(machine);
    drop_ended_processes(machine);
    kernel_history_compact(machine->kernel);
    GStringChunk *old_names = machine->names;
    machine->names = g_string_chunk_new(1024);
    OWNED_VEC(const struct space **) spaces = {0};
    VEC_FOREACH(holder, &machine->holders) {
        if ((*holder)->comm)
            (*holder)->comm = g_string_chunk_insert_const(machine->names, (*holder)->comm);
        vec_push(&spaces, &(*holder)->space);
        vec_push(&spaces, &(*holder)->doubt.earlier_space);
        vec_push(&spaces, &(*holder)->undated.doubt.earlier_space);
        (*holder)->doubt.lasting = (*holder)->undated.doubt.lasting = NULL;
        (*holder)->undated.space = NULL;
    }
    g_string_chunk_free(old_names);
    machine->spaces = space_pool_compact(machine->spaces, spaces.items, spaces.count, mapped);
    if (machine->data_spaces)
        compact_data_spaces(machine);
    machine->compacted_size = pool_size(machine);
    machine->compacted_at = machine->time;
}
