// SPDX-License-Identifier: GPL-3.0-or-later
// Four threads touch 1,000, 2,000, 4,000 and 8,000 pages, and take turns on one CPU.
// For each, it prints the name, and the minor faults and context switches as the kernel's scheduler
// and memory manager counted them; and then the switches that all four made later, as they ended.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct job {
    size_t pages;
    pthread_t thread;
    struct rusage usage;
};

static long switches(const struct rusage *usage)
{
    return usage->ru_nvcsw + usage->ru_nivcsw;
}

static void *touch_pages(void *argument)
{
    struct job *job = argument;
    size_t pages = job->pages, page_size = getpagesize();
    char name[16];
    snprintf(name, sizeof name, "touch-%zu", pages);
    pthread_setname_np(pthread_self(), name);
    char *memory = mmap(NULL, pages * page_size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, pages * page_size, MADV_NOHUGEPAGE);
    for (size_t page = 0; page < pages; page++) {
        memory[page * page_size] = 1;
        if (page % 100 == 0)
            usleep(1);
    }
    getrusage(RUSAGE_THREAD, &job->usage); // the last thing, since printing would add to both
    return NULL;
}

int main(void)
{
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    struct job jobs[] = {{.pages = 1000}, {.pages = 2000}, {.pages = 4000}, {.pages = 8000}};
    for (struct job *job = jobs; job < jobs + 4; job++)
        pthread_create(&job->thread, NULL, touch_pages, job);
    long counted = 0;
    for (struct job *job = jobs; job < jobs + 4; job++) {
        pthread_join(job->thread, NULL);
        counted += switches(&job->usage);
    }
    struct rusage own, all;
    getrusage(RUSAGE_THREAD, &own);
    getrusage(RUSAGE_SELF, &all);
    for (struct job *job = jobs; job < jobs + 4; job++)
        printf("touch-%zu %ld %ld %ld\n", job->pages, job->usage.ru_minflt, switches(&job->usage),
               switches(&all) - switches(&own) - counted);
    return 0;
}
