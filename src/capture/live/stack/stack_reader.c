// SPDX-License-Identifier: GPL-3.0-or-later
#include "capture/live/stack/stack_reader.h"

#include "capture/live/stack/cut_signs.h"
#include "capture/live/stack/event_effects.h"
#include "capture/live/stack/followed_threads.h"
#include "capture/live/stack/plan_reading.h"
#include "capture/live/stack/preempter.h"
#include "capture/live/stack/read_queue.h"
#include "perfdata/stack_notes.h"

enum {
    SPARE_WITNESSES = 2, // beyond one for each CPU
    HOLES_TO_START = 4,
    GUESS_REST = 20,               // times as long as a guess took
    GUESS_NANOSECONDS = 100000000, // for how long a guess alone keeps reads going
};

struct stack_reader {
    struct stack_source source; // first, so that a pointer to it is one to the reader
    struct preemption preemption;
    enum read_obstacle obstacle; // to all reads
    bool may_touch, sees_kernel;
    struct followed_threads threads;
    struct read_queue *queue;
    pthread_mutex_t lock; // for the preempters' starts and ends
    VEC(struct preempter) preempters;
    atomic_uint obstacles_met;
    struct cut_signs cut_signs; // the drain's alone
    uint64_t next_guess;        // likewise
};

static struct stack_reader *reader_of(struct preemption *preemption)
{
    return (void *)((char *)preemption - offsetof(struct stack_reader, preemption));
}

// A witness that serves no read may be that of an earlier thread with this id.
static bool provide_witness(const struct stack_reader *reader, struct followed_thread *thread,
                            uint64_t now)
{
    if (thread->last_proof + READ_HOLD_NANOSECONDS < now) {
        witness_close(&thread->witness);
        witness_open(&thread->witness, thread->tid, reader->sees_kernel);
        thread->last_proof = now;
    }
    return witness_is_open(&thread->witness);
}

static enum read_obstacle read_stack(struct stack_reader *reader, struct followed_thread *thread,
                                     const struct record *record, const struct sample *sample,
                                     struct workplace *place)
{
    struct plan_reading reading = {&thread->plan, &thread->memory, .sample = sample};
    if (!plan_reading_prepare(&reading) || thread->memory.is_refused)
        return READ_NO_OBSTACLE;
    if (!provide_witness(reader, thread, sample->time))
        return READ_NO_WITNESS;
    struct departure departure;
    if (!witness_find_departure(&thread->witness, record, sample, &departure) ||
        !promptness_accepts(&place->promptness, sample->time, &departure))
        return READ_TOO_LATE;
    struct stack_read *read = read_queue_begin(reader->queue, sample);
    if (!read)
        return READ_TOO_COSTLY;
    bool is_sound = plan_reading_run(&reading, read->notes) &&
                    plan_reading_confirm(&reading, place->scratch) &&
                    witness_saw_nothing_since(&thread->witness, &departure);
    if (is_sound)
        thread->last_proof = sample->time;
    else
        g_byte_array_set_size(read->notes, 0);
    read_queue_finish(read);
    return is_sound ? READ_NO_OBSTACLE : READ_TOO_LATE;
}

static void take_preempted(struct preemption *preemption, const struct record *record,
                           struct workplace *place)
{
    struct stack_reader *reader = reader_of(preemption);
    struct sample sample;
    if (!sample_parse(record, &sample) || !sample.register_abi)
        return;
    // A full copy is reason enough to look at a thread that no walk has told of yet.
    struct followed_thread *thread =
        followed_threads_borrow(&reader->threads, &sample, sample_has_full_copy(&sample));
    if (!thread)
        return;
    reader->obstacles_met |= read_stack(reader, thread, record, &sample, place);
    followed_threads_return(&reader->threads, thread);
}

static void pause_reading(struct preemption *preemption, bool is_resting)
{
    struct stack_reader *reader = reader_of(preemption);
    if (is_resting)
        reader->obstacles_met |= READ_TOO_COSTLY;
    else
        read_queue_shrink(reader->queue);
}

static void want_reads(struct stack_reader *reader, uint64_t now, uint64_t duration)
{
    if (reader->preemption.wanted_until > now + duration)
        return;
    uint64_t awake_until = atomic_exchange(&reader->preemption.wanted_until, now + duration);
    // A preempter may have gone to sleep since `now`, and nothing later would rouse it.
    if (awake_until > capture_clock_now())
        return;
    LOCK_FOR_SCOPE(&reader->lock);
    VEC_FOREACH(preempter, &reader->preempters) {
        if (!reader->preemption.is_over)
            preempter_rouse(preempter);
    }
}

static void return_surveyed(struct stack_reader *reader, struct followed_thread *thread)
{
    if (thread->memory.is_refused)
        reader->obstacles_met |= READ_REFUSED;
    followed_threads_return(&reader->threads, thread);
}

static void touch_hole(struct thread_memory *memory, const struct sample *sample, uint64_t sp)
{
    struct area area = thread_memory_area(memory, sp);
    thread_memory_touch(memory, sp + cursor_left(&sample->stack),
                        MIN(area.end, sp + sample->stack_capacity));
}

// Any stack is cut now and then as it grows into a new page. The copy is then empty, unless the
// samples are of those very faults.
static bool ends_in_large_frame(const struct stack_reader *reader, const struct sample *sample)
{
    return reader->may_touch && cursor_left(&sample->stack);
}

static bool expects_more_holes(const struct stack_reader *reader, struct followed_thread *thread,
                               const struct sample *sample)
{
    return ends_in_large_frame(reader, sample) || ++thread->holes >= HOLES_TO_START;
}

// Walks come later, and the first ones take long, since they open the binaries. A wrong guess is
// dear: once a thread has had a witness, the kernel stops and starts its events at every switch.
void stack_reader_notice(struct stack_reader *reader, const struct sample *sample)
{
    bool is_full = sample_has_full_copy(sample);
    if (reader->obstacle || !sample->register_abi || !cut_signs_note(&reader->cut_signs, sample) ||
        !(is_full || ends_in_large_frame(reader, sample)) || sample->time < reader->next_guess)
        return;
    struct followed_thread *thread = followed_threads_borrow(&reader->threads, sample, true);
    if (!thread)
        return;
    uint64_t now = thread->last_use = capture_clock_now();
    bool seems_cut = !(is_full && thread->has_needless_full_copies) &&
                     cut_signs_find(&reader->cut_signs, sample, &thread->memory) &&
                     !thread->memory.is_refused;
    return_surveyed(reader, thread);
    // A new thread's mappings have to be read, and the drain has little time.
    reader->next_guess = now + GUESS_REST * (capture_clock_now() - now);
    if (seems_cut)
        want_reads(reader, now, GUESS_NANOSECONDS);
}

// What fills them may be thread-local storage, or the next mapping.
static void distrust_full_copies(struct stack_reader *reader, const struct sample *sample)
{
    struct followed_thread *thread = followed_threads_borrow(&reader->threads, sample, false);
    if (thread) {
        thread->has_needless_full_copies = true;
        followed_threads_return(&reader->threads, thread);
    }
}

static void learn(struct stack_source *source, const struct sample *sample, uint64_t sp,
                  enum unspool_stop stop, const struct reach *reach)
{
    struct stack_reader *reader = (struct stack_reader *)source;
    bool is_cut = stop == UNSPOOL_STOP_COPY_TOO_SHORT || stop == UNSPOOL_STOP_PAGE_NOT_RESIDENT ||
                  (stop == UNSPOOL_STOP_OTHER_STACK && reach->has_link);
    if (!is_cut && reach->frames_in_copy == SIZE_MAX) {
        if (sample_has_full_copy(sample))
            distrust_full_copies(reader, sample);
        return;
    }
    if (reader->obstacle && !(stop == UNSPOOL_STOP_PAGE_NOT_RESIDENT && reader->may_touch))
        return;
    struct followed_thread *thread = followed_threads_borrow(&reader->threads, sample, true);
    if (!thread)
        return;
    uint64_t now = thread->last_use = capture_clock_now();
    if (is_cut)
        thread_memory_survey(&thread->memory);
    // A read gets past a hole too, but after a touch none is needed.
    if (reader->may_touch && !sample_has_full_copy(sample) && reach->stack_start == sp &&
        stop != UNSPOOL_STOP_OTHER_STACK)
        touch_hole(&thread->memory, sample, sp);
    bool wants_reads =
        !reader->obstacle && !thread->memory.is_refused &&
        (stop != UNSPOOL_STOP_PAGE_NOT_RESIDENT || expects_more_holes(reader, thread, sample));
    if (wants_reads)
        read_plan_learn(&thread->plan, sample, sp, stop, reach);
    return_surveyed(reader, thread);
    if (wants_reads)
        want_reads(reader, now, READ_HOLD_NANOSECONDS);
}

static struct block *take(struct stack_source *source, const struct record *sample,
                          struct cursor *notes)
{
    struct stack_reader *reader = (struct stack_reader *)source;
    followed_threads_sweep(&reader->threads, sample->time);
    struct stack_read *read = read_queue_take(reader->queue, sample);
    if (!read)
        return NULL;
    *notes = cursor_over(read->notes->data, read->notes->len);
    return &read->block;
}

size_t stack_reader_locked_bytes(size_t cpu_count)
{
    return (cpu_count + SPARE_WITNESSES) * witness_locked_bytes();
}

struct stack_reader *stack_reader_new(const struct sampling *sampling,
                                      const struct recording *recording)
{
    struct stack_reader *reader = g_new(struct stack_reader, 1);
    *reader = (struct stack_reader){
        .source = {take, learn},
        .preemption = {sampling, recording, .take = take_preempted, .pause = pause_reading},
        .may_touch = true,
        .sees_kernel = sampling->access->sees_kernel,
        .queue = read_queue_new(),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    VEC_FOREACH(spec, &sampling->events->specs) {
        reader->may_touch &= !touching_changes(spec);
        if (preempting_changes(spec, sampling->options))
            reader->obstacle = READ_CHANGES_EVENT;
    }
    if (sampling->options->no_stack_reads) {
        reader->may_touch = false;
        reader->obstacle = READ_TURNED_OFF;
    }
    reader->obstacles_met = reader->obstacle; // the report may come before the first walk
    reader->preemption.pressure_fd = read_queue_pressure_fd(reader->queue);
    followed_threads_init(&reader->threads);
    VEC_FOREACH(ring, sampling->rings)
        vec_push(&reader->preempters, (struct preempter){&reader->preemption, .ring = ring});
    return reader;
}

void stack_reader_stop(struct stack_reader *reader)
{
    LOCK_FOR_SCOPE(&reader->lock);
    reader->preemption.is_over = true;
    VEC_FOREACH(preempter, &reader->preempters)
        preempter_finish(preempter);
}

void stack_reader_free(struct stack_reader *reader)
{
    followed_threads_clear(&reader->threads);
    read_queue_free(reader->queue);
    vec_free(&reader->preempters);
    g_free(reader);
}

struct stack_source *stack_reader_source(struct stack_reader *reader)
{
    return &reader->source;
}

bool stack_reader_is_active(const struct stack_reader *reader, uint64_t now)
{
    return now < reader->preemption.wanted_until;
}

bool stack_reader_minds_ring(const struct stack_reader *reader, size_t index)
{
    return reader->preempters.items[index].minds_ring;
}

int stack_reader_pressure_fd(const struct stack_reader *reader)
{
    return read_queue_pressure_fd(reader->queue);
}

void stack_reader_report(struct stack_reader *reader, GByteArray *notes)
{
    if (reader->obstacles_met)
        read_obstacles_append(notes, capture_clock_now(), reader->obstacles_met);
}
