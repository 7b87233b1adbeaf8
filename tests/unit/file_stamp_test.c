// SPDX-License-Identifier: GPL-3.0-or-later
// A file without a build id, whose inode changes between its mapping and the recorder's look at it.
#include "binaries/elf_file.h"
#include "capture/access.h"
#include "capture/identity.h"
#include "capture/live/file_stamp.h"
#include "perfdata/sideband.h"
#include "tests/unit/unit.h"

#include <sys/stat.h>

// The mapping's path leads to the file even when that is deleted, as one does that was opened a
// moment before.
static uint32_t stamp_of_mapping_a_minute_ago(int fd)
{
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    char path[32] = "";
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    const struct identity identity = {.time = capture_clock_now() - UINT64_C(60000000000)};

    g_autoptr(GByteArray) bytes = g_byte_array_new();
    size_t start = record_begin(bytes, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
    bytes_put(bytes, (int32_t[]){getpid(), getpid()}, 8);
    const uint64_t fields[7] = {[0] = 0x1000, [1] = 0x1000, [4] = status.st_ino};
    bytes_put(bytes, fields, sizeof fields);
    bytes_put(bytes, path, sizeof path);
    bytes_put(bytes, &identity, sizeof identity);
    record_end(bytes, start);

    struct cursor stream = cursor_over(bytes->data, bytes->len);
    struct record record;
    struct mmap_record mmap;
    assert_true(record_parse(&stream, NULL, &record));
    file_stamp_mark(&record);
    assert_true(mmap_record_parse(&record, &mmap));
    return mmap.generation >> SHORT_STAMP_SHIFT;
}

static void being_written_is_a_change_but_being_deleted_is_none(void **state G_GNUC_UNUSED)
{
    g_autofree char *path = NULL;
    OWNED_FD fd = g_file_open_tmp(NULL, &path, NULL);
    uint32_t while_linked = stamp_of_mapping_a_minute_ago(fd);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(while_linked, SHORT_STAMP_LOST);
    assert_int_equal(stamp_of_mapping_a_minute_ago(fd), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(being_written_is_a_change_but_being_deleted_is_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
