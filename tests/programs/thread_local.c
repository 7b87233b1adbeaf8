// A thread with a shallow stack, and above it more thread-local storage than the kernel copies.
// It prints a line once it has started, and spins until it is killed.
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static __thread char storage[200000];

static void *spin(void *argument)
{
    memset(storage, 1, sizeof storage);
    puts("spinning");
    fflush(stdout);
    for (;;)
        __asm__ volatile("" : : "r"(storage) : "memory");
    return argument;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, spin, NULL);
    return pthread_join(thread, NULL);
}
