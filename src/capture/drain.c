// SPDX-License-Identifier: GPL-3.0-or-later
// The thread that empties the rings. It does nothing slow, so that no sample waits for a binary to
// be opened or for a disk.
#include "base/parallel.h"
#include "capture/identity.h"
#include "capture/session.h"
#include "perfdata/mapping_note.h"
#include "perfdata/trim.h"

#include <poll.h>
#include <sys/eventfd.h>

enum {
    OFFER_MILLISECONDS = 50, // how long records gather before they are passed on
    FIRST_OFFER_MILLISECONDS = 2,
    READING_OFFER_MILLISECONDS = 10,
    WATCH_MILLISECONDS = 1,      // between looks at the rings, while files are being mapped
    BRIM_BYTES = PATH_MAX + 256, // with this much room, a ring takes any record of a mapping
};

#define MILLISECOND UINT64_C(1000000)

// The lost records of processes and mappings in one ring.
struct sideband_tally {
    uint64_t in_gaps;    // those that notes have told of
    uint64_t discounted; // those that have been taken out of the counts of LOST records
};

struct drain {
    struct capture *capture;
    GByteArray *notes;
    uint64_t forks, lost;
    uint64_t records; // since the last round
    uint64_t last_offer, last_module_look;
    bool saw_mapping;
    struct sideband_tally *tallies; // by ring
    size_t passed_bytes;            // in this pass over a ring
    uint64_t roomy_time;            // until which that ring surely had room
    uint8_t scratch[UINT16_MAX];
};

static void put_bytes(struct drain *drain, const void *bytes, size_t size)
{
    memcpy(queue_reserve(drain->capture->queue, size), bytes, size);
    drain->records++;
}

static void put_notes(struct drain *drain)
{
    struct cursor notes = cursor_over(drain->notes->data, drain->notes->len);
    for (struct record note; record_parse(&notes, NULL, &note);)
        put_bytes(drain, note.bytes, note.size);
    g_byte_array_set_size(drain->notes, 0);
}

// The kernel names whichever event wrote next, which may be none that the recording declares.
static void put_loss(struct drain *drain, uint64_t count, uint64_t time)
{
    struct {
        struct perf_event_header header;
        uint64_t id, count;
        struct identity identity;
    } loss = {.header = {.type = PERF_RECORD_LOST, .size = sizeof loss}, .count = count};
    loss.id = drain->capture->sampling.descriptors.items[0].id;
    loss.identity = (struct identity){.time = time, .id = loss.id};
    put_bytes(drain, &loss, sizeof loss);
    drain->lost += count;
}

static void take_sample(struct drain *drain, int cpu, struct record *record)
{
    struct kernel_copier *copier = drain->capture->copier;
    if (copier && kernel_copier_filter(copier, cpu, record->bytes, record->size, drain->notes))
        return;
    put_notes(drain);
    struct sample sample;
    if (!record->event || !sample_parse(record, &sample))
        return;
    stack_reader_notice(drain->capture->stack_reader, &sample);
    size_t size = sample_trimmed_size(record, &sample, UINT16_MAX);
    sample_trim(record, &sample, UINT16_MAX, queue_reserve(drain->capture->queue, size));
    drain->records++;
}

static struct sideband_tally *tally_of(struct drain *drain, const struct ring *ring)
{
    return &drain->tallies[ring - drain->capture->rings.items];
}

// A LOST record counts records of every kind.
static uint64_t count_samples_among(struct drain *drain, const struct ring *ring, uint64_t lost)
{
    struct sideband_tally *tally = tally_of(drain, ring);
    uint64_t all = sampling_read_sideband_losses(&drain->capture->sampling, ring->cpu).count;
    uint64_t others = MIN(lost, all - MIN(all, tally->discounted));
    tally->discounted += others;
    return lost - others;
}

static void take_record(void *context, const struct ring *ring, struct record *record)
{
    struct drain *drain = context;
    record_identify(record, drain->capture->source.recording);
    if (drain->passed_bytes + BRIM_BYTES <= ring->size)
        drain->roomy_time = MAX(drain->roomy_time, record->time);
    drain->passed_bytes += record->size;
    drain->forks += record->type == PERF_RECORD_FORK;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(drain, ring->cpu, record);
    } else if (record->type == PERF_RECORD_LOST) {
        struct cursor body = record_body(record);
        cursor_u64(&body);
        uint64_t count = cursor_u64(&body);
        struct identity identity;
        cursor_copy(&body, &identity, sizeof identity);
        put_loss(drain, count_samples_among(drain, ring, count), identity.time);
    } else {
        drain->saw_mapping |= mapping_watch_submit(drain->capture->watch, record);
        put_bytes(drain, record->bytes, record->size);
    }
}

// The kernel's LOST record comes only with the ring's next one, which may be much later, and does
// not say when the loss began.
static void tell_of_gap(struct drain *drain, const struct ring *ring)
{
    struct sideband_tally *tally = tally_of(drain, ring);
    struct sideband_losses losses =
        sampling_read_sideband_losses(&drain->capture->sampling, ring->cpu);
    if (losses.is_counted && losses.count == tally->in_gaps)
        return;
    tally->in_gaps = losses.count;
    uint64_t now = capture_clock_now();
    mapping_note_append(drain->notes, drain->roomy_time ?: now,
                        (struct mapping_note){.news = MAPPINGS_GAP_OPENS});
    mapping_note_append(drain->notes, now, (struct mapping_note){.news = MAPPINGS_GAP_CLOSES});
    put_notes(drain);
}

static void drain_ring(struct drain *drain, const struct ring *ring)
{
    drain->passed_bytes = drain->roomy_time = 0;
    size_t size = ring_drain(ring, drain->scratch, take_record, drain);
    if (size + ring_backlog(ring) + BRIM_BYTES > ring->size)
        tell_of_gap(drain, ring);
}

static void drain_rings(struct drain *drain)
{
    counters_drain(&drain->capture->counters, drain->scratch, drain->notes);
    put_notes(drain);
    VEC_FOREACH(ring, &drain->capture->rings)
        drain_ring(drain, ring);
}

static void end_round(struct drain *drain)
{
    struct perf_event_header round = {.type = RECORD_FINISHED_ROUND, .size = sizeof round};
    put_bytes(drain, &round, sizeof round);
    drain->records = 0;
}

// The ordering releases a record only at the end of the round after its own. Two rounds end here
// back to back, so that what has gathered need not wait for the next call.
static void offer_records(struct drain *drain, uint64_t now)
{
    drain->last_offer = now;
    if (now - drain->last_module_look >= OFFER_MILLISECONDS * MILLISECOND) {
        drain->last_module_look = now;
        module_watch_look(&drain->capture->modules, drain->notes);
        put_notes(drain);
    }
    if (drain->records) {
        end_round(drain);
        drain_rings(drain);
        uint64_t latecomers = drain->records;
        end_round(drain);
        drain->records = latecomers;
    }
    queue_offer(drain->capture->queue);
}

// The kernel reports a loss with the next record that fits, and there may have been none.
static void report_last_loss(struct drain *drain, const struct count *totals)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < drain->capture->events.specs.count; i++)
        lost += totals[i].lost;
    if (lost > drain->lost)
        put_loss(drain, lost - drain->lost, capture_clock_now());
}

static void finish(struct drain *drain)
{
    struct capture *capture = drain->capture;
    sampling_enable(&capture->sampling, false);
    counters_enable(&capture->counters, false);
    drain_rings(drain);
    module_watch_look(&capture->modules, drain->notes);

    g_autofree struct count *totals = g_new0(struct count, capture->events.specs.count);
    sampling_read(&capture->sampling, totals);
    counters_finish(&capture->counters, drain->forks, totals, drain->notes);
    report_last_loss(drain, totals);
    for (uint32_t event = 0; event < capture->events.specs.count; event++) {
        struct count *total = &totals[event];
        total->event = event;
        total->pid = total->tid = COUNT_TOTAL;
        const struct event_spec *spec = &capture->events.specs.items[event];
        if (!event_needs_pmu(&spec->attr))
            total->time_enabled = total->time_running = 0;
        if (event_is_ibs(spec))
            total->flags |= COUNT_HAS_NO_VALUE;
        count_append(drain->notes, capture_clock_now(), total);
    }
    stack_reader_stop(capture->stack_reader);
    stack_reader_report(capture->stack_reader, drain->notes);
    put_notes(drain);
    queue_close(capture->queue);
}

// A program may map known files, or generated code, all the time. A timer then takes the bell's
// place, until that ceases.
static void tend_doorbell(struct drain *drain)
{
    struct capture *capture = drain->capture;
    bool is_busy =
        doorbell_answer(&capture->bell) || (capture->bell.is_muted && drain->saw_mapping);
    doorbell_mute(&capture->bell, is_busy && !mapping_watch_has_news(capture->watch));
    drain->saw_mapping = false;
}

typedef VEC(struct pollfd) poll_list;

enum {
    WAKER_SIGNAL,
    WAKER_PRESSURE,
    WAKER_FIRST_RING,
};

static void list_wakers(const struct capture *capture, poll_list *wakers)
{
    vec_push(wakers, (struct pollfd){.fd = capture->stop.signal_fd, .events = POLLIN});
    vec_push(wakers, (struct pollfd){.fd = stack_reader_pressure_fd(capture->stack_reader),
                                     .events = POLLIN});
    VEC_FOREACH(ring, &capture->rings)
        vec_push(wakers, (struct pollfd){.fd = ring->fd, .events = POLLIN});
    VEC_FOREACH(ring, &capture->bell.rings)
        vec_push(wakers, (struct pollfd){.fd = ring->fd, .events = POLLIN});
    VEC_FOREACH(counter, &capture->counters.families) {
        VEC_FOREACH(part, &counter->parts)
            vec_push(wakers, (struct pollfd){.fd = part->ring.fd, .events = POLLIN});
    }
}

// While stacks are being read, each sample sends a signal to a thread of ours. That would wake us
// too, by its ring and by the signalfd, and the target would pay for it.
static void mute_wakers(const struct drain *drain, poll_list *wakers)
{
    const struct capture *capture = drain->capture;
    wakers->items[WAKER_SIGNAL].fd =
        stack_reader_is_active(capture->stack_reader, drain->last_offer) ? -1
                                                                         : capture->stop.signal_fd;
    for (size_t i = 0; i < capture->rings.count; i++)
        wakers->items[WAKER_FIRST_RING + i].fd =
            stack_reader_minds_ring(capture->stack_reader, i) ? -1 : capture->rings.items[i].fd;
}

static bool is_pressed(const struct pollfd *pressure)
{
    return pressure->revents && eventfd_read(pressure->fd, &(eventfd_t){0}) == 0;
}

// Only unwinding shows what to read beyond the kernel's copy. So records gather for less time while
// a program is young, since it may be a short one, and while more is being read.
static int offer_milliseconds(const struct drain *drain, uint64_t start)
{
    bool is_reading = stack_reader_is_active(drain->capture->stack_reader, drain->last_offer);
    return (int)CLAMP((drain->last_offer - start) / MILLISECOND / 4, FIRST_OFFER_MILLISECONDS,
                      is_reading ? READING_OFFER_MILLISECONDS : OFFER_MILLISECONDS);
}

void *drain_run(void *argument)
{
    struct capture *capture = argument;
    g_autofree struct drain *drain = g_new0(struct drain, 1);
    g_autoptr(GByteArray) notes = g_byte_array_new();
    g_autofree struct sideband_tally *tallies = g_new0(struct sideband_tally, capture->rings.count);
    drain->notes = notes;
    drain->tallies = tallies;
    CLEANUP(vec_cleanup) poll_list wakers = {0};
    drain->capture = capture;
    list_wakers(capture, &wakers);
    thread_ask_for_prompt_turns();

    const uint64_t start = drain->last_offer = capture_clock_now();
    for (bool is_over = false; !is_over;) {
        int interval = offer_milliseconds(drain, start);
        int patience = capture->bell.is_muted ? WATCH_MILLISECONDS : interval;
        mute_wakers(drain, &wakers);
        poll(wakers.items, wakers.count, stop_condition_timeout(&capture->stop, patience));
        uint64_t now = capture_clock_now();
        bool is_time_to_offer = is_pressed(&wakers.items[WAKER_PRESSURE]) ||
                                now - drain->last_offer >= interval * MILLISECOND;
        if (is_time_to_offer || wakers.items[WAKER_SIGNAL].revents ||
            !stop_condition_timeout(&capture->stop, 1))
            is_over =
                stop_condition_is_due(&capture->stop) ||
                (target_is_running(capture->options) && sampling_has_ended(&capture->sampling));
        tend_doorbell(drain);
        drain_rings(drain);
        if (is_time_to_offer)
            offer_records(drain, now);
    }
    finish(drain);
    return NULL;
}
