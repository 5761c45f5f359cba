#include "package/npm_tools.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/path.h"
#include "package/locate.h"
#include "package/managers.h"

static char *npm_folder_at(const char *base, const char *relative)
{
    AUTO_FREE char *folder = path_absolute(base, relative);
    AUTO_FREE char *script = path_join(folder, NPM_SCRIPT);
    return access(script, R_OK) == 0 ? realpath(folder, NULL) : NULL;
}

int npm_tools_find(const char *npx, const char *cwd, NpmTools *tools, Error *err)
{
    AUTO_FREE char *program = NULL;
    int r = locate_program(npx, cwd, NULL, &program, err);
    if (r < 0)
        return r;
    AUTO_FREE char *folder = path_parent(program);
    AUTO_FREE char *managed = managers_prefix_of(program);
    r = locate_program("node", cwd, managed ? folder : NULL, &tools->node, err);
    if (r < 0)
        return r;

    AUTO_FREE char *real_npx = realpath(program, NULL);
    tools->real_node = realpath(tools->node, NULL);
    if (!real_npx || !tools->real_node)
        return error_sys(err, -ENOENT, "cannot follow %s", real_npx ? tools->node : program);
    tools->prefix = path_absolute(tools->real_node, "../..");
    tools->npm_folder =
        npm_folder_at(real_npx, "../..") ?: npm_folder_at(tools->prefix, "lib/node_modules/npm");
    if (tools->npm_folder)
        return 0;
    error_record(err, -ENOENT, "cannot find the npm that belongs to %s", program);
    err->status = STATUS_NOT_FOUND;
    return error_fix(err, -ENOENT,
                     "Install npm, or give the full path of the npx in Node's folder.");
}

void npm_tools_free(NpmTools *tools)
{
    free(tools->node);
    free(tools->real_node);
    free(tools->prefix);
    free(tools->npm_folder);
    *tools = (NpmTools){0};
}
