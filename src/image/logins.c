#include "image/logins.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/path.h"
#include "base/places.h"
#include "image/image_origin.h"
#include "package/json.h"

/* The caller's own HOST[/PATH] for a key, which Docker may spell as https://HOST/v1/. */
static char *scope_of(const char *key)
{
    const char *scheme_end = strstr(key, "://");
    char *scope =
        scheme_end ? xstrndup(scheme_end + 3, strcspn(scheme_end + 3, "/")) : xstrdup(key);
    if (strcmp(scope, "index." DOCKER_HUB) != 0 && strcmp(scope, "registry-1." DOCKER_HUB) != 0)
        return scope;
    free(scope);
    return xstrdup(DOCKER_HUB);
}

/* The member whose key is the longest start of `repository`, in whole names. */
static json_t *closest_member(json_t *object, const char *repository)
{
    json_t *best = NULL;
    size_t best_size = 0;
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        AUTO_FREE char *scope = scope_of(key);
        size_t size = strlen(scope);
        if (size > best_size && strncmp(scope, repository, size) == 0 &&
            (repository[size] == '/' || !repository[size])) {
            best = value;
            best_size = size;
        }
    }
    return best;
}

bool image_login_read(Span text, const char *repository, ImageLogin *login)
{
    static const char *const SECRETS[] = {"auth", "identitytoken"};
    json_auto_t *file = json_loadb(text.data, text.size, 0, NULL);
    const json_t *found = closest_member(json_object_get(file, "auths"), repository);
    json_auto_t *entry = json_object();
    for (size_t i = 0; i < COUNT_OF(SECRETS); i++)
        if (json_string_length(json_object_get(found, SECRETS[i])) > 0)
            json_object_set(entry, SECRETS[i], json_object_get(found, SECRETS[i]));
    if (json_object_size(entry) > 0)
        login->entry = json_compact(entry);

    const char *helper =
        json_string_value(closest_member(json_object_get(file, "credHelpers"), repository))
            ?: json_text(file, "credsStore");
    if (helper && helper[0] && !login->helper)
        login->helper = xstrdup(helper);
    return json_is_object(file);
}

/* Never from the current folder, which may be a stranger's project. */
static bool add_from_variable(StrList *paths, const char *variable, const char *inside)
{
    const char *value = getenv(variable);
    if (!value || value[0] != '/')
        return false;
    strlist_take(paths, inside ? path_join(value, inside) : xstrdup(value));
    return true;
}

static void list_files(const char *home, StrList *paths)
{
    if (add_from_variable(paths, "REGISTRY_AUTH_FILE", NULL))
        return;
    if (!add_from_variable(paths, "XDG_RUNTIME_DIR", "containers/auth.json"))
        /* MCP clients do not pass that variable on. */
        strlist_take(paths, xasprintf("/run/user/%u/containers/auth.json", getuid()));
    if (!add_from_variable(paths, "XDG_CONFIG_HOME", "containers/auth.json"))
        strlist_take(paths, path_join(home, ".config/containers/auth.json"));
    if (!add_from_variable(paths, "DOCKER_CONFIG", "config.json"))
        strlist_take(paths, path_join(home, ".docker/config.json"));
}

int image_login_find(const char *repository, ImageLogin *login, Error *err)
{
    AUTO_FREE char *home = NULL;
    int r = place_home(&home, err);
    if (r < 0)
        return r;
    AUTO_STRLIST StrList paths = {0};
    list_files(home, &paths);
    for (size_t i = 0; !login->entry && i < paths.count; i++) {
        AUTO_BUF Buf text = {0};
        r = file_read_optional(paths.items[i], JSON_MAX_FILE_BYTES, &text, err);
        if (r < 0)
            return r;
        if (text.size > 0 && !image_login_read(buf_span(&text), repository, login)) {
            error_record(err, -EBADMSG, "%s is not a JSON object", paths.items[i]);
            return error_fix(err, -EBADMSG, "Correct that file, or remove it and log in again.");
        }
    }
    return 0;
}

void image_login_free(ImageLogin *login)
{
    free(MOVE_PTR(login->entry));
    free(MOVE_PTR(login->helper));
}
