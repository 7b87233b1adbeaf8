// SPDX-License-Identifier: LGPL-3.0-or-later
// HotSpot's interpreter puts a method's locals between its caller's frame and its return address,
// and keeps the caller's stack pointer just beneath its frame record.
#include "quirks.h"

enum {
    LARGEST_LOCALS = 8 << 16 // in bytes
};

enum unspool_stop quirks_find_callers_sp(const struct frame_state *frame, uint64_t *sp)
{
    uint64_t word = frame->arch->word_size, fp;
    enum unspool_stop stop = frame_register(frame, frame->arch->fp, &fp);
    if (stop == STOP_NONE)
        stop = frame_read_word(frame, fp - word, sp);
    if (stop == STOP_NONE && (*sp - (fp + 2 * word) > LARGEST_LOCALS || *sp % word))
        stop = UNSPOOL_STOP_NO_INFO;
    return stop;
}
