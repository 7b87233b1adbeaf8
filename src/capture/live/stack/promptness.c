// SPDX-License-Identifier: GPL-3.0-or-later
// A thread that has returned to user mode can be preempted only by another interrupt, and that
// makes its gap about half as long again as the usual one. But the gaps cannot be trusted to say
// what is usual, since most of them may be late. So the machine is timed first.
#include "capture/live/stack/promptness.h"

#include "base/parallel.h"
#include "capture/access.h"

#include <sched.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

enum {
    TIMINGS = 5,
    COPY_BYTES = 64 << 10,
    TIMER_NANOSECONDS = 20000,
    LONGEST_GAP_FACTOR = 5, // over an interrupt and a copy, which is most of a prompt gap
    GAPS_MIN = 3,
    GAPS_PER_SORT = 8, // for which the thread has to wait
    TRIALS_MAX = 256,
};

// With fewer, what looks usual may be the scheduler's tick drifting past the samples.
#define SUCCESS_MIN (1.0 / 3)

// The longest pause in a loop that reads the clock until a timer has fired.
static uint64_t time_interrupt(int timer)
{
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = TIMER_NANOSECONDS}, NULL);
    uint64_t start = capture_clock_now(), longest = 0;
    for (uint64_t last = start, now; last < start + 2 * TIMER_NANOSECONDS; last = now) {
        now = capture_clock_now();
        longest = MAX(longest, now - last);
    }
    return longest;
}

static uint64_t time_copy(uint8_t *bytes)
{
    uint64_t start = capture_clock_now();
    process_vm_readv(getpid(), &(struct iovec){bytes, COPY_BYTES}, 1,
                     &(struct iovec){bytes + COPY_BYTES, COPY_BYTES}, 1, 0);
    return capture_clock_now() - start;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static uint64_t time_machine(void)
{
    OWNED_FD timer = timerfd_create(CAPTURE_CLOCK, TFD_CLOEXEC);
    g_autofree uint8_t *bytes = g_malloc0(2 * COPY_BYTES);
    uint32_t times[TIMINGS];
    for (size_t i = 0; i < TIMINGS; i++)
        times[i] = time_interrupt(timer) + time_copy(bytes);
    qsort(times, TIMINGS, sizeof *times, compare_times);
    return times[TIMINGS / 2];
}

void promptness_init(struct promptness *promptness)
{
    bool is_realtime =
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) == 0;
    if (!is_realtime)
        thread_ask_for_prompt_turns();
    *promptness =
        (struct promptness){is_realtime, .longest_gap = LONGEST_GAP_FACTOR * time_machine()};
}

static bool is_near(uint64_t gap, uint64_t usual)
{
    return 2 * gap <= 3 * usual;
}

// The median of those that are near the lower quartile, since most of the others may be late.
static uint64_t usual_gap(const struct promptness *promptness)
{
    uint32_t sorted[PROMPTNESS_HISTORY];
    size_t count = MIN(promptness->gap_count, PROMPTNESS_HISTORY);
    qsort(memcpy(sorted, promptness->gaps, sizeof sorted), count, sizeof *sorted, compare_times);
    size_t near = count / 4;
    while (near < count && is_near(sorted[near], sorted[count / 4]))
        near++;
    return sorted[near / 2];
}

static bool is_short(struct promptness *promptness, uint64_t gap)
{
    if (gap > promptness->longest_gap)
        return false;
    promptness->gaps[promptness->gap_count++ % PROMPTNESS_HISTORY] = gap;
    if (promptness->gap_count < PROMPTNESS_HISTORY || promptness->gap_count % GAPS_PER_SORT == 0)
        promptness->usual_gap = usual_gap(promptness);
    return is_near(gap, promptness->usual_gap);
}

bool promptness_accepts(struct promptness *promptness, uint64_t sample_time,
                        const struct departure *departure)
{
    bool is_unchanged = departure->registers == REGISTERS_EQUAL;
    // The kernel does not return to user mode while a real-time thread is waiting.
    if (is_unchanged && departure->was_preempted && promptness->is_realtime &&
        sample_time >= promptness->ready_since)
        return true;
    bool is_prompt =
        (is_unchanged || (departure->registers == REGISTERS_UNSEEN && departure->was_preempted)) &&
        is_short(promptness, departure->time - sample_time);
    promptness->trials += promptness->trials < TRIALS_MAX;
    promptness->success += (is_prompt - promptness->success) / (double)promptness->trials;
    return is_prompt && promptness->gap_count >= GAPS_MIN && promptness->success >= SUCCESS_MIN;
}
