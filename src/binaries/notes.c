// SPDX-License-Identifier: GPL-3.0-or-later
#include "binaries/notes.h"

#include "binaries/elf_file.h"
#include "binaries/variant.h"
#include "binaries/vdso.h"

// Where a mapping has only an inode, a note tells what the recorder found there.
struct file_note {
    uint32_t major, minor;
    uint64_t inode, generation;
    uint8_t is_stamp; // and not a build id
    struct build_id key;
} __attribute__((packed)); // the path follows, and then this:

struct variant_note {
    uint32_t variant;
    struct build_id stamp; // of a file that fits it, which then need not be hashed again
} __attribute__((packed));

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
    if (!note.key.size || (!recorded->inode && !binary->variant) || strlen(binary->path) > PATH_MAX)
        return false;
    g_byte_array_append(payload, (const void *)&note, sizeof note);
    g_byte_array_append(payload, (const void *)binary->path, strlen(binary->path) + 1);
    LOCK_FOR_SCOPE(&binary->lock);
    struct variant_note more = {binary->variant, binary->fitting_stamps[0]};
    g_byte_array_append(payload, (const void *)&more, sizeof more);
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
    struct variant_note more = {0};
    if (cursor_left(&payload) >= sizeof more)
        cursor_copy(&payload, &more, sizeof more);
    if (note.inode && more.variant == VARIANT_LOST) { // perf took the id from the wrong file
        identity.build_id = build_id_from(note.key.bytes, note.key.size);
        identity.has_late_id = true;
    } else if (!note.inode) {
        identity.build_id = build_id_from(note.key.bytes, note.key.size);
        identity.variant = more.variant;
    }
    struct binary *binary = binaries_intern(binaries, &identity);
    LOCK_FOR_SCOPE(&binary->lock);
    if (binary->was_sought)
        return;
    *(note.is_stamp ? &binary->stamp : &binary->build_id) =
        build_id_from(note.key.bytes, note.key.size);
    binary->variant = more.variant;
    binary->fitting_stamps[0] = build_id_from(more.stamp.bytes, more.stamp.size);
}

bool binary_write_vdso_note(struct binary *binary, GByteArray *payload)
{
    OWNED_FD fd = binary_is_vdso(binary) ? binary_open(binary) : -1;
    g_autoptr(GMappedFile) image = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);
    if (!image || g_mapped_file_get_length(image) > VDSO_IMAGE_MAX)
        return false;
    uint32_t bits = binary->recorded.is_32_bit_address ? 32 : 64;
    g_byte_array_append(payload, (const void *)&bits, sizeof bits);
    g_byte_array_append(payload, (const void *)g_mapped_file_get_contents(image),
                        g_mapped_file_get_length(image));
    return true;
}

void binaries_read_vdso_note(struct binaries *binaries, struct cursor payload)
{
    struct file_identity identity = {.path = "[vdso]",
                                     .is_32_bit_address = cursor_u32(&payload) == 32};
    struct binary *binary = binaries_intern(binaries, &identity);
    LOCK_FOR_SCOPE(&binary->lock);
    if (binary->vdso_image < 0 && cursor_left(&payload))
        binary->vdso_image = file_from_bytes(payload.at, cursor_left(&payload));
}
