// SPDX-License-Identifier: GPL-3.0-or-later
// unspool events: what this user can record here.
#include "base/diag.h"
#include "capture/plan.h"
#include "events/pmu.h"
#include "events/processor.h"
#include "events/tracepoint.h"
#include "events/vendor.h"
#include "cli/command.h"
#include "views/json.h"
#include "views/table.h"

#include <errno.h>
#include <fnmatch.h>

enum {
    OPTION_JSON = 0x600,
    OPTION_ALL,
};

struct listing {
    VEC(const char *) patterns, named;
    bool shows_all, is_json;
    struct access access;
    struct table *table;
    json_t *json;
    size_t shown;
    GHashTable *visited; // names
    GHashTable *reasons; // why events were left out: the first such event, by reason
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct listing *listing = state->input;
    switch (key) {
    case 'e':
        vec_push(&listing->named, argument);
        listing->shows_all = true;
        return 0;
    case OPTION_ALL:
        listing->shows_all = true;
        return 0;
    case OPTION_JSON:
        listing->is_json = true;
        return 0;
    case ARGP_KEY_ARG:
        vec_push(&listing->patterns, argument);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"all", OPTION_ALL, NULL, 0, "Also list the events that do not open, and say why", 0},
            {"event", 'e', "EVENT,...", 0, "Show how record would encode EVENT", 0},
            {"json", OPTION_JSON, NULL, 0, "Print JSON", 0},
            {0},
        },
    .parser = parse_option,
    .args_doc = "[PATTERN...]",
    .doc = "List the events that you can record on this machine, and what each counts. The CPU "
           "maker's own events and the tracepoints are many, so only a PATTERN lists them. It "
           "matches any part of a name, and may hold wildcards.\v"
           "Examples:\n"
           "  unspool events\n"
           "  unspool events --all cache\n"
           "  unspool events 'syscalls:sys_enter_open*'\n"
           "  unspool events -e cpu/event=0x3c/u",
};

// Opening a tracepoint patches the kernel, and closing it takes a long while.
static struct error *check_event(const struct listing *listing, const struct event_spec *spec)
{
    bool is_taken_on_trust = spec->tracepoint && listing->access.sees_kernel;
    return is_taken_on_trust ? NULL : plan_check_event(spec, &listing->access);
}

static void add_json(struct listing *listing, const struct event_spec *spec, const char *name,
                     const char *description, const char *refusal)
{
    const struct perf_event_attr *attr = &spec->attr;
    g_autofree char *config = g_strdup_printf("%#llx", attr->config);
    g_autofree char *config1 = g_strdup_printf("%#llx", attr->config1);
    g_autofree char *config2 = g_strdup_printf("%#llx", attr->config2);
    json_array_append_new(listing->json,
                          json_pack("{so so sb so sI ss ss ss sb sb sb si}", "name",
                                    json_text(name), "description", json_text(description), "opens",
                                    !refusal, "reason", json_text(refusal), "type",
                                    (json_int_t)attr->type, "config", config, "config1", config1,
                                    "config2", config2, "exclude_user", (int)attr->exclude_user,
                                    "exclude_kernel", (int)attr->exclude_kernel, "exclude_hv",
                                    (int)attr->exclude_hv, "precise_ip", (int)attr->precise_ip));
}

// Frees the refusal.
static void add_event(struct listing *listing, const struct event_spec *spec, const char *name,
                      const char *description, struct error *refusal)
{
    if (refusal && !g_hash_table_contains(listing->reasons, refusal->message))
        g_hash_table_insert(listing->reasons, g_strdup(refusal->message), g_strdup(name));
    if (!refusal || listing->shows_all) {
        listing->shown++;
        add_json(listing, spec, name, description, refusal ? refusal->message : NULL);
        table_add(listing->table, "%s", name);
        if (listing->shows_all)
            table_add(listing->table, "%s", refusal ? "no" : "yes");
        table_add(listing->table, "%s", description);
    }
    error_free(refusal);
}

// A hybrid CPU's event has one row, with the encoding of its first part that opens.
static void add_whole(struct listing *listing, const struct event_list *parts, const char *name,
                      const char *description)
{
    g_autoptr(GString) lacking = g_string_new(NULL);
    const struct event_spec *working = NULL;
    struct error *first_refusal = NULL;
    VEC_FOREACH(part, &parts->specs) {
        struct error *refusal = check_event(listing, part);
        if (refusal && part->pmu)
            g_string_append_printf(lacking, "%s%s", lacking->len ? " or " : "; not on ", part->pmu);
        if (!refusal && !working)
            working = part;
        first_refusal = error_first(first_refusal, refusal);
    }
    g_autofree char *text = g_strconcat(description, working ? lacking->str : "", NULL);
    if (working)
        g_clear_pointer(&first_refusal, error_free);
    add_event(listing, working ?: parts->specs.items, name, text, first_refusal);
}

static bool is_wanted(const struct listing *listing, const char *name)
{
    VEC_FOREACH(pattern, &listing->patterns) {
        g_autofree char *anywhere = g_strconcat("*", *pattern, "*", NULL);
        if (fnmatch(anywhere, name, FNM_CASEFOLD) == 0)
            return true;
    }
    return !listing->patterns.count;
}

static void visit(void *context, const char *name, const char *description)
{
    struct listing *listing = context;
    // Each kind of core has its own table of the maker's names.
    if (!is_wanted(listing, name) || !g_hash_table_add(listing->visited, g_strdup(name)))
        return;
    OWNED_EVENT_LIST parts = {.leaves_generic_whole = !listing->access.names_generic_pmu};
    struct error *error = event_list_parse(&parts, name);
    if (!error && parts.specs.items)
        add_whole(listing, &parts, name, processor_describe(name) ?: description);
    error_free(error);
}

static void list_events(struct listing *listing)
{
    generic_list(visit, listing);
    visit(listing, MEM_EVENT_NAME, "loads that miss a cache");
    pmu_list(visit, listing);
    if (listing->patterns.count) {
        vendor_list(visit, listing);
        tracepoint_list(visit, listing);
    }
    struct error *refusal = tracepoint_check_access();
    if (refusal)
        g_hash_table_insert(listing->reasons, g_strdup(refusal->message), NULL);
    error_free(refusal);
}

// With the names of perf_event_attr. Of the optional fields, only those that are set.
static char *describe_encoding(const struct perf_event_attr *attr)
{
    const struct {
        const char *name;
        uint64_t value;
    } fields[] = {
        {"bp_type", attr->bp_type},
        {attr->freq ? "sample_freq" : "sample_period", attr->sample_period},
        {"exclude_user", attr->exclude_user},
        {"exclude_kernel", attr->exclude_kernel},
        {"exclude_hv", attr->exclude_hv},
        {"exclude_idle", attr->exclude_idle},
        {"exclude_host", attr->exclude_host},
        {"exclude_guest", attr->exclude_guest},
        {"precise_ip", attr->precise_ip},
        {"pinned", attr->pinned},
        {"exclusive", attr->exclusive},
        {"context_switch", attr->context_switch},
    };
    GString *text = g_string_new(NULL);
    g_string_printf(text, "type %u, config %#llx, config1 %#llx, config2 %#llx", attr->type,
                    attr->config, attr->config1, attr->config2);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (fields[i].value)
            g_string_append_printf(text, ", %s %" G_GUINT64_FORMAT, fields[i].name,
                                   fields[i].value);
    }
    return g_string_free(text, false);
}

static struct error *encode_events(struct listing *listing)
{
    OWNED_EVENT_LIST events = {.leaves_generic_whole = !listing->access.names_generic_pmu};
    VEC_FOREACH(text, &listing->named)
        TRY(event_list_parse(&events, *text));
    VEC_FOREACH(spec, &events.specs) {
        g_autofree char *encoding = describe_encoding(&spec->attr);
        add_event(listing, spec, spec->name, encoding, check_event(listing, spec));
    }
    return NULL;
}

static void explain(const struct listing *listing)
{
    g_autoptr(GList) reasons =
        g_list_sort(g_hash_table_get_keys(listing->reasons), (GCompareFunc)strcmp);
    for (const GList *reason = reasons; reason; reason = reason->next) {
        const char *text = reason->data, *example = g_hash_table_lookup(listing->reasons, text);
        if (example)
            diag_note("%s%s cannot be recorded: %s", example,
                      listing->named.count ? "" : ", for one,", text);
        else
            diag_note("%s", text);
    }
    if (!listing->access.sees_kernel) {
        g_autofree char *remedy = access_kernel_remedy();
        diag_note("you can record your own programs, in user space only; more needs %s", remedy);
    }
    if (!listing->patterns.count && !listing->named.count)
        diag_note("'unspool events PATTERN' also searches the CPU maker's events and tracepoints");
}

static void listing_clear(struct listing *listing)
{
    vec_free(&listing->patterns);
    vec_free(&listing->named);
    table_free(listing->table);
    json_decref(listing->json);
    g_hash_table_unref(listing->visited);
    g_hash_table_unref(listing->reasons);
}

static struct error *run(int argc, char **argv, int *exit_status G_GNUC_UNUSED)
{
    CLEANUP(listing_clear)
    struct listing listing = {
        .table = table_new(),
        .json = json_array(),
        .visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .reasons = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    argp_parse(&argp, argc, argv, 0, NULL, &listing);
    TRY(access_probe(&listing.access));
    table_add_column(listing.table, "event", COLUMN_TEXT);
    if (listing.shows_all)
        table_add_column(listing.table, "opens", COLUMN_TEXT);
    table_add_column(listing.table, listing.named.count ? "encoding" : "counts", COLUMN_TEXT);
    if (listing.named.count)
        TRY(encode_events(&listing));
    else
        list_events(&listing);

    if (listing.is_json)
        json_print(json_pack("{sO}", "events", listing.json), stdout);
    else if (listing.shown)
        table_print(listing.table, stdout);
    if (fflush(stdout) != 0)
        return error_from_errno(errno, "cannot write to standard output");
    explain(&listing);
    return listing.shown ? NULL : error_new("no event that you can record matches");
}

const struct command command_events = {"events", "list the events that you can record", run};
