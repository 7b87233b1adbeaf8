// Each lambda causes its own number of page faults.
#include <sys/mman.h>

#define INLINE __attribute__((always_inline))

static volatile int calls;

__attribute__((noipa)) void touch(long pages)
{
    auto *memory = static_cast<char *>(
        mmap(nullptr, pages << 16, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    madvise(memory, pages << 16, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        memory[i << 16] = 1;
}

template <class F> static void call_out_of_line(F function)
{
    auto volatile member = &F::operator();
    (function.*member)();
}

int main(int argc, char **)
{
    // The compiler numbers this one, and leaves it out of the debug information.
    if (false)
        call_out_of_line([] { calls++; });
    auto both_ways = []() INLINE {
        touch(10);
        calls++;
    };
    both_ways();
    call_out_of_line(both_ways);
    if (int pages = 30 * argc)
        [pages]() INLINE {
            touch(pages);
            calls++;
        }();
    [](auto pages) INLINE {
        touch(pages);
        calls++;
    }(40);
}
