// SPDX-License-Identifier: GPL-3.0-or-later
// The example of docs/howto/cache-misses.md. Two functions call memcpy, on three lines.
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    ITEMS = 8000
};

char photos[ITEMS][8192], thumbnails[ITEMS][4096], reviews[ITEMS][4096];
char upload[8192];
size_t photo_size = sizeof *photos, thumbnail_size = sizeof *thumbnails;

static __attribute__((noinline)) void import_pictures(void)
{
    for (int item = 0; item < ITEMS; item++) {
        memcpy(photos[item], upload, photo_size);
        memcpy(thumbnails[item], upload, thumbnail_size);
    }
}

static __attribute__((noinline)) void import_reviews(size_t length)
{
    for (int item = 0; item < ITEMS; item++)
        memcpy(reviews[item], upload, length);
}

int main(void)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); // so that every page faults
    memset(upload, 'x', sizeof upload - 1);
    import_pictures();
    import_reviews(strlen(upload) / 2);
    printf("imported %d items\n", ITEMS);
    return 0;
}
