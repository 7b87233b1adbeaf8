// Built twice, with another NAME and SIZE, to give two libraries that differ in their frames.
#include "spin.h"

#ifndef SIZE
#define SIZE 100
#endif

void NAME(int milliseconds);

void NAME(int milliseconds)
{
    volatile char buffer[SIZE];
    buffer[0] = 0;
    spin(milliseconds);
    (void)buffer[0];
}
