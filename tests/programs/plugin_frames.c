// Built twice, with another NAME and SIZE, to give two libraries that differ in their frames.
#include "spin.h"

void NAME(int milliseconds);

void NAME(int milliseconds)
{
    volatile char buffer[SIZE];
    buffer[0] = 0;
    spin(milliseconds);
    (void)buffer[0];
}
