// SPDX-License-Identifier: GPL-3.0-or-later
#include "symbols/kernel/map.h"

#include "binaries/cache.h"
#include "binaries/elf_file.h"
#include "perfdata/note.h"
#include "perfdata/sideband.h"

#include <sys/sysinfo.h>
#include <sys/utsname.h>

enum {
    NAME_MAX_BYTES = 2048, // four times the kernel's limit
    MODULE_HEAD_MAX = 256, // of padding before a module's first symbol
};

struct kernel_map *kernel_map_new(const struct recording *recording)
{
    struct kernel_map *map = g_new0(struct kernel_map, 1);
    map->recording = recording;
    map->marker = "_text";
    map->strings = g_string_chunk_new(4096);
    map->module_ranges = range_map_new();
    map->symbol_ranges = range_map_new();
    return map;
}

void kernel_map_free(struct kernel_map *map)
{
    vec_free(&map->modules);
    vec_free(&map->symbols);
    g_string_chunk_free(map->strings);
    range_map_free(map->module_ranges);
    range_map_free(map->symbol_ranges);
    g_free(map);
}

void kernel_map_add_symbol(struct kernel_map *map, struct kernel_symbol symbol)
{
    if (!symbol.name[0])
        return;
    symbol.name = g_string_chunk_insert(map->strings, symbol.name);
    symbol.module = g_string_chunk_insert_const(map->strings, symbol.module);
    range_map_add(map->symbol_ranges,
                  (struct range){symbol.start, symbol.end, vec_push(&map->symbols, symbol)});
}

static struct build_id listed_build_id(const struct recording *recording, const char *path)
{
    VEC_FOREACH(file, &recording->files) {
        // perf lists the kernel under the path of its vmlinux, if it found one.
        bool is_vmlinux = g_str_equal(path, KERNEL_PATH) && strstr(file->path, "vmlinux");
        if (file->is_kernel && (is_vmlinux || g_str_equal(file->path, path)))
            return file->id;
    }
    return (struct build_id){0};
}

static void observe_mapping(struct kernel_map *map, const struct mmap_record *mmap)
{
    bool is_core = g_str_has_prefix(mmap->path, KERNEL_PATH);
    struct build_id id = mmap->build_id.size
                             ? mmap->build_id
                             : listed_build_id(map->recording, is_core ? KERNEL_PATH : mmap->path);
    if (is_core) {
        map->marker = g_str_has_suffix(mmap->path, "_stext") ? "_stext" : "_text";
        map->marker_address = mmap->offset;
        if (id.size)
            map->build_id = id;
    } else {
        struct kernel_module module = {g_string_chunk_insert(map->strings, mmap->path), id,
                                       mmap->start};
        // Since Linux 6.4 a module's size includes data that lies elsewhere, so it may seem to
        // overlap the next.
        struct range range = {mmap->start, mmap->start + mmap->size,
                              vec_push(&map->modules, module)};
        range_map_add_yielding(map->module_ranges, range);
    }
}

// BPF programs and trampolines come and go while the recording runs.
static void observe_announcement(struct kernel_map *map, struct cursor body)
{
    struct kernel_symbol symbol = {.start = cursor_u64(&body)};
    symbol.end = symbol.start + cursor_u32(&body);
    symbol.module = cursor_u16(&body) == PERF_RECORD_KSYMBOL_TYPE_BPF ? BPF_MODULE : "";
    bool is_removal = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    symbol.name = cursor_string(&body);
    if (!body.failed && !is_removal)
        kernel_map_add_symbol(map, symbol);
}

static void observe_note(struct kernel_map *map, struct cursor payload)
{
    struct kernel_symbol symbol = {.start = cursor_u64(&payload)};
    if (!symbol.start) {
        map->build_id = build_id_from(payload.at, cursor_left(&payload));
        return;
    }
    symbol.end = cursor_u64(&payload);
    symbol.name = cursor_string(&payload);
    symbol.module = cursor_string(&payload);
    if (!payload.failed)
        kernel_map_add_symbol(map, symbol);
}

void kernel_symbol_append_note(const struct kernel_symbol *symbol, GByteArray *notes)
{
    g_autoptr(GString) payload = g_string_new(NULL);
    const uint64_t extent[] = {symbol->start, symbol->end};
    g_string_append_len(payload, (const char *)extent, sizeof extent);
    g_string_append_len(payload, symbol->name, strlen(symbol->name) + 1);
    g_string_append_len(payload, symbol->module, strlen(symbol->module) + 1);
    if (payload->len <= NAME_MAX_BYTES)
        note_append(notes, NOTE_KERNEL_SYMBOLS, 0, payload->str, payload->len);
}

void kernel_build_id_append_note(const struct build_id *id, GByteArray *notes)
{
    uint8_t payload[8 + BUILD_ID_MAX] = {0};
    memcpy(payload + 8, id->bytes, id->size);
    note_append(notes, NOTE_KERNEL_SYMBOLS, 0, payload, 8 + id->size);
}

void kernel_map_observe(struct kernel_map *map, const struct record *record)
{
    struct mmap_record mmap;
    struct note note;
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2) {
        if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL &&
            mmap_record_parse(record, &mmap))
            observe_mapping(map, &mmap);
    } else if (record->type == PERF_RECORD_KSYMBOL) {
        observe_announcement(map, record_body(record));
    } else if (note_parse(record, &note) && note.kind == NOTE_KERNEL_SYMBOLS) {
        observe_note(map, note.payload);
    }
}

static uint32_t index_at(const struct range_map *ranges, uint64_t address)
{
    const struct range *range = range_map_find(ranges, address);
    return range ? range->value : NO_ID;
}

uint32_t kernel_map_find_symbol(const struct kernel_map *map, uint64_t address)
{
    return index_at(map->symbol_ranges, address);
}

uint32_t kernel_map_find_module(const struct kernel_map *map, uint64_t address)
{
    return index_at(map->module_ranges, address);
}

// Takes over `candidate`.
static struct kallsyms *read_if_in_place(const struct kernel_map *map, int candidate,
                                         const address_list *wanted, int *fd)
{
    OWNED(kallsyms) *kallsyms = kallsyms_read(candidate, wanted);
    if (!kallsyms_has_marker(kallsyms, map->marker, map->marker_address)) {
        fd_cleanup(&candidate);
        return NULL;
    }
    *fd = candidate;
    return g_steal_pointer(&kallsyms);
}

// With -z or through a pipe, perf records no build ids.
static bool may_be_running_kernel(const struct kernel_map *map)
{
    struct build_id running = running_kernel_build_id();
    if (map->build_id.size)
        return build_id_equal(&running, &map->build_id);
    struct utsname system;
    struct sysinfo state;
    return uname(&system) == 0 && g_strcmp0(system.release, map->recording->os_release) == 0 &&
           sysinfo(&state) == 0 && map->recording->written_at >= time(NULL) - state.uptime;
}

struct kallsyms *kernel_map_open_kallsyms(const struct kernel_map *map, const char *symfs,
                                          const address_list *wanted, int *fd)
{
    int candidate = symfs && !map->build_id.size ? file_open("%s" BUNDLED_KALLSYMS_PATH, symfs)
                                                 : cache_open(symfs, &map->build_id, "kallsyms");
    struct kallsyms *kept = read_if_in_place(map, candidate, wanted, fd);
    if (kept || symfs || !may_be_running_kernel(map))
        return kept;
    return read_if_in_place(map, file_open("/proc/kallsyms"), wanted, fd);
}

// "[snd_hda]" is the module in "/lib/modules/.../snd-hda.ko.xz".
static bool is_module(const struct kernel_module *module, const char *bracketed_name)
{
    g_autofree char *file = g_strdelimit(g_path_get_basename(module->path), "-", '_');
    const char *name = file + (file[0] == '[');
    size_t length = strcspn(name, ".]");
    return bracketed_name[0] && strncmp(bracketed_name + 1, name, length) == 0 &&
           bracketed_name[1 + length] == ']';
}

static bool starts_as_recorded(const struct kallsyms *kallsyms, const struct kernel_module *module)
{
    struct kernel_symbol edge;
    if (kallsyms_find(kallsyms, module->start - 1, &edge) && is_module(module, edge.module))
        return false;
    return kallsyms_find(kallsyms, module->start + MODULE_HEAD_MAX, &edge) &&
           is_module(module, edge.module);
}

bool kernel_map_find_listed(const struct kernel_map *map, const struct kallsyms *kallsyms,
                            uint64_t address, struct kernel_symbol *symbol)
{
    if (!kallsyms_find(kallsyms, address, symbol))
        return false;
    uint32_t index = kernel_map_find_module(map, address);
    if (!symbol->module[0] || index == NO_ID)
        return !symbol->module[0];
    const struct kernel_module *module = &map->modules.items[index];
    return is_module(module, symbol->module) && starts_as_recorded(kallsyms, module);
}
