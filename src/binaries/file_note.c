// SPDX-License-Identifier: GPL-3.0-or-later
// Where a mapping has only an inode, a note tells what the recorder found there.
#include "binaries/binary.h"

struct file_note {
    uint32_t major, minor;
    uint64_t inode, generation;
    uint8_t is_stamp; // and not a build id
    struct build_id key;
} __attribute__((packed)); // the path follows

bool binary_write_file_note(struct binary *binary, GByteArray *payload)
{
    const struct file_identity *recorded = &binary->recorded;
    struct file_note note = {.major = recorded->major,
                             .minor = recorded->minor,
                             .inode = recorded->inode,
                             .generation = recorded->generation,
                             .key = binary_key(binary),
                             .is_stamp = !binary_build_id(binary).size};
    // A build id that comes without an inode is in the mapping's own record.
    if (!note.key.size || !recorded->inode || strlen(binary->path) > PATH_MAX)
        return false;
    g_byte_array_append(payload, (const void *)&note, sizeof note);
    g_byte_array_append(payload, (const void *)binary->path, strlen(binary->path) + 1);
    return true;
}

void binaries_read_file_note(struct binaries *binaries, struct cursor payload)
{
    struct file_note note;
    cursor_copy(&payload, &note, sizeof note);
    struct file_identity identity = {.path = cursor_string(&payload),
                                     .major = note.major,
                                     .minor = note.minor,
                                     .inode = note.inode,
                                     .generation = note.generation};
    if (payload.failed)
        return;
    struct binary *binary = binaries_intern(binaries, &identity);
    LOCK_FOR_SCOPE(&binary->lock);
    if (!binary->was_sought)
        *(note.is_stamp ? &binary->stamp : &binary->build_id) =
            build_id_from(note.key.bytes, note.key.size);
}
