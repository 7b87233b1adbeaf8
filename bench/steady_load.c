// SPDX-License-Identifier: GPL-3.0-or-later
// A fixed amount of work, 25 calls and 8 KiB of stack deep. Prints its own wall and CPU seconds.
//   steady_load compute ROUNDS THREADS
//   steady_load switch ROUNDS          two threads hand a byte to and fro, on one CPU
//   steady_load turns ROUNDS [DEPTH]   computes for each byte of input, and prints the wall seconds
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    DEPTH = 25,
    FRAME_SIZE = 300,
    TABLE_SIZE = 1 << 15,
    THREADS_MAX = 4096,
};

struct job {
    long rounds;
    int in, out; // pipes, or -1 to compute
    int depth;
};

static uint32_t compute(long rounds)
{
    static _Thread_local uint32_t table[TABLE_SIZE];
    uint32_t state = 1;
    for (long i = 0; i < rounds * 1000; i++) {
        state = state * 1664525 + 1013904223 + table[state >> 17];
        table[i % TABLE_SIZE] = state;
    }
    return state;
}

static uint32_t exchange(const struct job *job)
{
    char byte = 0;
    for (long i = 0; i < job->rounds; i++) {
        if (read(job->in, &byte, 1) != 1 || write(job->out, &byte, 1) != 1)
            abort();
    }
    return byte;
}

__attribute__((noinline)) static uint32_t descend(const struct job *job, int depth)
{
    volatile uint8_t frame[FRAME_SIZE] = {0};
    if (depth)
        return descend(job, depth - 1) + frame[depth % FRAME_SIZE];
    return job->in < 0 ? compute(job->rounds) : exchange(job);
}

static void *work(void *job)
{
    return (void *)(uintptr_t)descend(job, ((struct job *)job)->depth);
}

static void run_threads(struct job *first, struct job *others, long count)
{
    static pthread_t threads[THREADS_MAX];
    for (long i = 1; i < count; i++)
        pthread_create(&threads[i], NULL, work, others);
    work(first);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void keep_to_first_cpu(void)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cpus) > 1; cpu--)
        CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static void run_exchange(long rounds)
{
    keep_to_first_cpu();
    int there[2], back[2];
    if (pipe(there) != 0 || pipe(back) != 0 || write(back[1], "", 1) != 1)
        abort();
    run_threads(&(struct job){rounds, back[0], there[1], DEPTH},
                &(struct job){rounds, there[0], back[1], DEPTH}, 2);
}

static double seconds_of(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void take_turns(struct job *job, const char *depth)
{
    if (depth)
        job->depth = (int)strtol(depth, NULL, 10);
    keep_to_first_cpu();
    while (getchar() != EOF) {
        double start = seconds_of(CLOCK_MONOTONIC);
        run_threads(job, job, 1);
        dprintf(STDOUT_FILENO, "%f\n", seconds_of(CLOCK_MONOTONIC) - start);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    struct job job = {strtol(argv[2], NULL, 10), -1, -1, DEPTH};
    long threads = argc > 3 ? strtol(argv[3], NULL, 10) : 1;
    double start = seconds_of(CLOCK_MONOTONIC);
    if (strcmp(argv[1], "switch") == 0)
        run_exchange(job.rounds);
    else if (strcmp(argv[1], "turns") == 0)
        take_turns(&job, argv[3]);
    else
        run_threads(&job, &job, threads < THREADS_MAX ? threads : THREADS_MAX);
    printf("%f %f\n", seconds_of(CLOCK_MONOTONIC) - start, seconds_of(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
