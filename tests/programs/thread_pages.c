// SPDX-License-Identifier: GPL-3.0-or-later
// Four threads touch 1,000, 2,000, 4,000 and 8,000 pages, and take turns on one CPU.
// Each prints its name, and its minor faults and context switches as the kernel's scheduler and
// memory manager counted them.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static void print_usage(const char *name)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    dprintf(STDOUT_FILENO, "%s %ld %ld\n", name, usage.ru_minflt, usage.ru_nvcsw + usage.ru_nivcsw);
}

static void *touch_pages(void *argument)
{
    size_t pages = (size_t)argument, page_size = getpagesize();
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
    print_usage(name);
    return NULL;
}

int main(void)
{
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    sched_setaffinity(0, sizeof one_cpu, &one_cpu);
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, touch_pages, (void *)((size_t)1000 << i));
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
