#include "package/npx.h"

#include "base/alloc.h"
#include "base/path.h"
#include "package/name.h"
#include "package/npm_source.h"
#include "package/origin.h"
#include "package/toolchain.h"

/* Without version or ref, so that kept folders outlast an upgrade. */
static char *identity_of(const Spec *spec)
{
    return spec->has_origin ? xstrndup(spec->range, strcspn(spec->range, "#"))
                            : xstrdup(spec->name);
}

static char *label_of(const Spec *spec)
{
    AUTO_FREE char *identity = identity_of(spec);
    return origin_shown(identity);
}

static char *default_name(const NpxLine *line)
{
    AUTO_BUF Buf identity = {0};
    for (size_t i = 0; i < line->specs.count; i++) {
        AUTO_FREE char *one = identity_of(&line->specs.items[i]);
        buf_printf(&identity, "%s%s", i ? "\n" : "", one);
    }
    AUTO_FREE char *label = label_of(&line->specs.items[0]);
    if (!line->names_program)
        return name_make(path_name(label), identity.data);
    buf_printf(&identity, "\n\n%s", line->words.items[0]);
    return name_make(path_name(line->words.items[0]), identity.data);
}

static char *text_of(const Specs *specs)
{
    Buf text = {0};
    for (size_t i = 0; i < specs->count; i++) {
        AUTO_FREE char *one = spec_text(&specs->items[i]);
        buf_printf(&text, "%s%s", i ? ", " : "", one);
    }
    return buf_take(&text);
}

static int prepare(NpmRequest *npm, const NpxLine *line, Launch *launch, Error *err)
{
    PackageSource source = NPM_SOURCE;
    if (line->names_program)
        source.program = NULL;
    AUTO_FREE char *label = label_of(&line->specs.items[0]);
    AUTO_FREE char *asked = text_of(&line->specs);
    const PrepareRequest request = {
        .policy = npm->policy,
        .options = npm->options,
        .source = &source,
        .context = npm,
        .label = label,
        .spec = asked,
        .builder = npm->tools->real_node,
    };
    AUTO(prepared_free) Prepared prepared = {0};
    int r = stages_run(&request, launch, &prepared, err);
    if (r < 0)
        return r;
    files_setup_add(&launch->files, SHARE_SYSTEM, prepared.tree, PACKAGE_GUEST_PATH);
    toolchain_add_to_path(launch, PACKAGE_GUEST_PATH "/node_modules/.bin");
    if (prepared.program)
        strlist_take(&launch->argv, path_join(PACKAGE_GUEST_PATH, prepared.program));
    strlist_add_all(&launch->argv, line->words.items);
    return 0;
}

int npx_resolve(const Policy *policy, const LaunchOptions *options, Launch *launch, Error *err)
{
    AUTO(npx_line_free) NpxLine line = {0};
    AUTO(npm_tools_free) NpmTools tools = {0};
    int r = npx_line_parse(&policy->command, policy->cwd, &line, err);
    if (r == 0)
        r = npm_tools_find(policy->command.items[0], policy->cwd, &tools, err);
    if (r == 0)
        r = toolchain_add(policy, tools.node, launch, err);
    if (r < 0)
        return r;
    AUTO_FREE char *node_folder = path_parent(tools.node);
    toolchain_add_to_path(launch, node_folder);
    launch->name = default_name(&line);
    return prepare(&(NpmRequest){policy, options, &tools, &line.specs}, &line, launch, err);
}
