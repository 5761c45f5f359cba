#include "package/install_scripts.h"

#include <errno.h>
#include <fcntl.h>

#include "base/alloc.h"
#include "base/jspan.h"
#include "base/path.h"
#include "base/sys.h"
#include "base/text.h"
#include "package/lock.h"
#include "package/npm_guest.h"

enum {
    MAX_BUILDS = 200
};

extern const char NPM_PREPARE_SCRIPT[];

typedef struct {
    StrList names;    /* of the packages that run any code */
    bool rebuilds;    /* some of it is for npm rebuild */
    json_t *to_build; /* the set of folders from git with a prepare script */
    StrList order;    /* those, each after what it depends on */
} Plan;

static void plan_free(Plan *plan)
{
    strlist_free(&plan->names);
    json_decref(plan->to_build);
    strlist_free(&plan->order);
}

static bool has_script(int tree_fd, const char *folder, const json_t *entry)
{
    static const char *const EVENTS[] = {"preinstall", "install", "postinstall"};
    AUTO_FREE char *manifest_path = path_join(folder, "package.json");
    AUTO_BUF Buf text = {0};
    /* An optional package for another platform is not there. */
    if (json_read_beneath(tree_fd, manifest_path, &text) < 0)
        return false;

    /*
     * The archive decides, as it does for npm; the registry's word counts if that is unreadable.
     * It is read in place, since a hostile one would make a tree of many times its size.
     */
    Span manifest = {0};
    Error ignored;
    if (jspan_check(buf_span(&text), &manifest, &ignored) < 0) {
        if (json_is_true(json_object_get(entry, "hasInstallScript")))
            return true;
        manifest = (Span){0};
    }
    for (size_t i = 0; i < COUNT_OF(EVENTS); i++) {
        Span script = jspan_member(jspan_member(manifest, "scripts"), EVENTS[i]);
        if (jspan_kind(script) == JSPAN_STRING && !jspan_is_string(script, ""))
            return true;
    }
    AUTO_FREE char *gyp_path = path_join(folder, "binding.gyp");
    AUTO_CLOSE int gyp_fd = sys_open_beneath(tree_fd, gyp_path, O_PATH, 0);
    return gyp_fd >= 0 && !span_equal(jspan_member(manifest, "gypfile"), span_of("false"));
}

static bool needs_preparing(int tree_fd, const char *folder, const json_t *entry)
{
    AUTO_FREE char *path = path_join(folder, "package.json");
    AUTO_BUF Buf text = {0};
    Span manifest = {0};
    Error ignored;
    return text_starts_with(json_text(entry, "origin") ?: "", "git+") &&
           json_read_beneath(tree_fd, path, &text) == 0 &&
           jspan_check(buf_span(&text), &manifest, &ignored) == 0 &&
           jspan_kind(jspan_member(jspan_member(manifest, "scripts"), "prepare")) == JSPAN_STRING;
}

static bool depends_on_any(const json_t *entry, json_t *folders)
{
    const char *folder;
    const json_t *other;
    json_object_foreach (folders, folder, other)
        if (other != entry && json_object_get(json_object_get(entry, "dependencies"),
                                              lock_package_name(folder, NULL)))
            return true;
    return false;
}

/* In a circle, any may come first. */
static void put_in_order(Plan *plan)
{
    while (json_object_size(plan->to_build) > 0) {
        const char *next = json_object_iter_key(json_object_iter(plan->to_build));
        const char *folder;
        const json_t *entry;
        json_object_foreach (plan->to_build, folder, entry)
            if (!depends_on_any(entry, plan->to_build))
                next = folder;
        strlist_add(&plan->order, next);
        json_object_del(plan->to_build, plan->order.items[plan->order.count - 1]);
    }
}

static int plan_make(const char *tree, json_t *packages, Plan *plan, Error *err)
{
    AUTO_CLOSE int tree_fd = sys_open_canonical(tree, O_PATH | O_DIRECTORY);
    if (tree_fd < 0)
        return error_sys(err, tree_fd, "cannot open %s", tree);
    plan->to_build = json_object();
    const char *folder;
    json_t *entry;
    json_object_foreach (packages, folder, entry) {
        bool installs = has_script(tree_fd, folder, entry);
        bool prepares = needs_preparing(tree_fd, folder, entry);
        const char *name = lock_package_name(folder, entry);
        plan->rebuilds = plan->rebuilds || installs;
        if (prepares)
            json_object_set(plan->to_build, folder, entry);
        if ((installs || prepares) && !strlist_has(&plan->names, name))
            strlist_add(&plan->names, name);
    }
    if (json_object_size(plan->to_build) > MAX_BUILDS)
        return error_set(err, -E2BIG, "more than %d packages are built from git", MAX_BUILDS);
    put_in_order(plan);
    return 0;
}

static int run_plan(const NpmRequest *request, const char *tree, const Plan *plan, Error *err)
{
    char *node = request->tools->node;
    AUTO_FREE char *npm = path_join(request->tools->npm_folder, NPM_SCRIPT);
    char *const rebuild[] = {node, npm, "rebuild", "--foreground-scripts", NULL};
    AUTO_STRLIST StrList prepare = {0};
    strlist_add_all(&prepare, (char *[]){node, "-e", (char *)NPM_PREPARE_SCRIPT, npm, NULL});
    strlist_add_all(&prepare, plan->order.items);

    const StrList *allow = &request->policy->install_allow;
    int status = 0;
    if (plan->rebuilds)
        status = npm_guest_run(request, "install-scripts", tree, allow, rebuild, err);
    if (status == 0 && plan->order.count > 0)
        status = npm_guest_run(request, "install-scripts", tree, allow, prepare.items, err);
    return status;
}

int install_scripts_run(const NpmRequest *request, const char *tree, json_t *packages,
                        Scripts *ret_scripts, Error *err)
{
    AUTO(plan_free) Plan plan = {0};
    int r = plan_make(tree, packages, &plan, err);
    *ret_scripts = SCRIPTS_NONE;
    if (r < 0 || plan.names.count == 0)
        return r;
    *ret_scripts = request->policy->ignore_scripts ? SCRIPTS_IGNORED : SCRIPTS_RAN;
    if (*ret_scripts == SCRIPTS_IGNORED)
        return 0;

    AUTO_BUF Buf list = {0};
    STRLIST_FOREACH (name, &plan.names)
        buf_printf(&list, "%s%s", list.size ? ", " : "", name);
    notice("running the install scripts of %s in a machine with no network but that of "
           "--install-allow; --ignore-scripts skips them",
           list.data);
    int status = run_plan(request, tree, &plan, err);
    if (status <= 0)
        return status;
    error_record(err, -EIO, "an install script failed with status %d (those of %s were to run)",
                 status, list.data);
    return error_fix(
        err, -EIO,
        "Install scripts reach only the hosts that you name with --install-allow HOST, and a "
        "native addon needs this host's python3, make, g++ and Node's headers. Many servers work "
        "without them; to skip them, add: --ignore-scripts");
}
