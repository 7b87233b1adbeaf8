// Spins in generated code that it does not announce, and prints the code's start and size.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __aarch64__
static const uint32_t code[] = {0x14000000}; // b .
#else
static const uint8_t code[] = {0xeb, 0xfe}; // jmp .
#endif

int main(void)
{
    char *buffer =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(buffer, code, sizeof code);
    __builtin___clear_cache(buffer, buffer + sizeof code);
    printf("%lx %zx\n", (uintptr_t)buffer, sizeof code);
    fflush(stdout);
    ((void (*)(void))buffer)();
}
