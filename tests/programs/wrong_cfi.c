// SPDX-License-Identifier: GPL-3.0-or-later
// Inline assembly moves the stack pointer without telling CFI, and then faults on a fresh page. The
// slot that CFI names holds a word that could be taken for a return address.
#if __has_attribute(noipa)
#define FUNCTION __attribute__((noipa, used))
#else
#define FUNCTION __attribute__((noinline, used))
#endif
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
#define CALL_CLOBBERS "rax", "rcx", "r8", "r9", "r10", "r11", "memory", "cc"

static _Alignas(4096) char pages[32][4096];
static void *direct_return, *indirect_return;

FUNCTION static void note(void **address)
{
    *address = __builtin_return_address(0);
}

FUNCTION static void bystander(void (*function)(void **))
{
    note(&direct_return);
    function(&indirect_return);
    KEEP_FRAME();
}

FUNCTION static void pushes(char *page, void *word)
{
    __asm__ volatile("push %1; movb $1, (%0); pop %1" : "+r"(page), "+r"(word)::"memory");
}

// No analysis can follow this one back to its return.
FUNCTION static void pushes_and_hides(char *page, void *word)
{
    static volatile long back = -99999;
    __asm__ volatile(
        "lea 1f+99999(%%rip), %%rcx; add %2, %%rcx; jmp *%%rcx; 1: push %1; movb $1, (%0);"
        "lea 2f+99999(%%rip), %%rcx; add %2, %%rcx; jmp *%%rcx; 2: pop %1"
        : "+D"(page), "+S"(word)
        : "d"(back)
        : "rcx", "memory");
}

FUNCTION static void touch(char *page)
{
    *page = 1;
}

FUNCTION static void spills(char *page, unsigned long bytes, void (*function)(char *))
{
    __asm__ volatile("mov %%rsp, %%r12; sub %1, %%rsp; and $-16, %%rsp; call *%2; mov %%r12, %%rsp"
                     : "+D"(page), "+S"(bytes), "+d"(function)::"r12", CALL_CLOBBERS);
}

#define CASE(name, call)                         \
    FUNCTION static void case_##name(char *page) \
    {                                            \
        call;                                    \
        KEEP_FRAME();                            \
    }
CASE(function_pointer, pushes(page, (void *)touch))
CASE(direct_return, pushes(page, direct_return))
CASE(indirect_return, pushes(page, indirect_return))
CASE(hidden, pushes_and_hides(page, direct_return))
// Each run leaves its return address where the CFI of the next one looks.
CASE(spill, for (int i = 1; i <= 8; i++) spills(page + 4096 * i, 16 * i, touch))

int main(void)
{
    bystander(note);
    case_function_pointer(pages[1]);
    case_direct_return(pages[2]);
    case_indirect_return(pages[3]);
    case_hidden(pages[4]);
    case_spill(pages[5]);
    return 0;
}
