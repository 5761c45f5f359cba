#include "policy/docker_mount.h"

#include <errno.h>
#include <limits.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/path.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    MAX_VOLUME_NAME_BYTES = 255
};

bool docker_word_is_among(const char *word, const char *choices)
{
    for (const char *at = choices; *at; at += strspn(at, " ")) {
        Span choice = {at, strcspn(at, " ")};
        if (span_equal(choice, span_of(word)))
            return true;
        at += choice.size;
    }
    return false;
}

bool docker_parse_bool(const char *text, bool *ret_value)
{
    *ret_value = docker_word_is_among(text, "1 t T true True TRUE");
    return *ret_value || docker_word_is_among(text, "0 f F false False FALSE");
}

void docker_mount_free(DockerMount *mount)
{
    free(mount->source);
    free(mount->target);
    *mount = (DockerMount){0};
}

static int check_volume(const DockerMount *mount, Error *err)
{
    const char *name = mount->source;
    size_t size = strspn(name, LETTERS_AND_DIGITS "_.-");
    if (name[size] || size > MAX_VOLUME_NAME_BYTES || strspn(name, LETTERS_AND_DIGITS) == 0) {
        error_record(err, -EINVAL, "\"%.200s\" is neither a path nor the name of a volume", name);
        return error_fix(err, -EINVAL,
                         "Start a path with /, ./ or ~/, and write it out: no shell expands it.");
    }
    if (mount->read_only) {
        error_record(err, -EINVAL, "the volume %s would be read-only, and so stay empty", name);
        return error_fix(err, -EINVAL,
                         "Docker's own volumes are out of reach. Mount a host folder instead.");
    }
    return 0;
}

static int check_bind(const DockerMount *mount, Error *err)
{
    if (!mount->source) {
        error_record(err, -EINVAL, "a bind mount has no source");
        return error_fix(err, -EINVAL, "Add src=PATH.");
    }
    if (docker_word_is_among(path_name(mount->source), "docker.sock podman.sock containerd.sock")) {
        error_record(err, -EPERM, "%.200s is refused, since whoever has that socket has the host",
                     mount->source);
        return error_fix(err, -EPERM,
                         "Leave it out. A server that manages containers cannot be sandboxed.");
    }
    return 0;
}

static int settle_mount(DockerMount *mount, Error *err)
{
    const char *given = mount->target ?: "";
    AUTO_FREE char *target = path_absolute("/", given);
    if (given[0] != '/' || strlen(given) >= PATH_MAX || strcmp(target, "/") == 0) {
        error_record(err, -EINVAL, "\"%.200s\" is no place to mount anything", given);
        return error_fix(err, -EINVAL, "Name an absolute path in the container, other than /.");
    }
    free(mount->target);
    mount->target = MOVE_PTR(target);
    if (mount->source && !mount->source[0])
        free(MOVE_PTR(mount->source));
    if (mount->kind == DOCKER_BIND)
        return check_bind(mount, err);
    if (mount->kind == DOCKER_TMPFS && mount->source) {
        error_record(err, -EINVAL, "a tmpfs has no source");
        return error_fix(err, -EINVAL, "Leave out src, or write type=bind.");
    }
    return mount->source ? check_volume(mount, err) : 0;
}

static int take_modes(char *modes, DockerMount *mount, Error *err)
{
    /* Labels for SELinux, hints for Docker Desktop, and what holds here anyway. */
    static const char IDLE[] =
        "rw z Z cached delegated consistent nocopy private rprivate nosuid nodev";
    for (const char *mode; (mode = strsep(&modes, ","));) {
        if (strcmp(mode, "ro") == 0) {
            mount->read_only = true;
        } else if (!docker_word_is_among(mode, IDLE)) {
            error_record(err, -EINVAL, "the mode \"%.100s\" is not supported", mode);
            return error_fix(err, -EINVAL, "Write HOST:CONTAINER, perhaps with :ro or :rw.");
        }
    }
    return 0;
}

int docker_mount_from_volume(const char *value, DockerMount *mount, Error *err)
{
    AUTO_FREE char *copy = xstrdup(value);
    char *rest = copy;
    const char *first = strsep(&rest, ":");
    const char *second = strsep(&rest, ":");
    mount->target = xstrdup(second ?: first);
    if (second) {
        mount->source = xstrdup(first);
        /* An empty source, as from a variable that was not set, counts as a path that is missing.
         */
        mount->kind = strchr("/.~", first[0]) ? DOCKER_BIND : DOCKER_VOLUME;
    }
    int r = take_modes(rest, mount, err);
    return r < 0 ? r : settle_mount(mount, err);
}

int docker_mount_from_tmpfs(const char *value, DockerMount *mount, Error *err)
{
    mount->kind = DOCKER_TMPFS;
    mount->target = xstrndup(value, strcspn(value, ":"));
    return settle_mount(mount, err);
}

/* One line of CSV, in which a field in quotes may hold commas and doubled quotes. */
static bool split_fields(const char *at, StrList *fields)
{
    do {
        AUTO_BUF Buf field = {0};
        bool quoted = *at == '"';
        for (at += quoted; *at && (quoted || *at != ','); at++) {
            if (*at == '"' && (!quoted || at[1] != '"'))
                break;
            at += *at == '"';
            buf_add_byte(&field, *at);
        }
        if (quoted && *at++ != '"')
            return false;
        strlist_add(fields, buf_span(&field).data);
    } while (*at++ == ',');
    return at[-1] == '\0';
}

static bool take_kind(const char *value, DockerMount *mount)
{
    static const char *const NAMES[] = {
        [DOCKER_VOLUME] = "volume",
        [DOCKER_BIND] = "bind",
        [DOCKER_TMPFS] = "tmpfs",
    };
    for (DockerMountKind kind = 0; kind < COUNT_OF(NAMES); kind++) {
        if (strcasecmp(value, NAMES[kind]) == 0) {
            mount->kind = kind;
            return true;
        }
    }
    return false;
}

/* `value` is NULL for a key that stands alone. */
static bool take_field(const char *key, const char *value, DockerMount *mount)
{
    if (docker_word_is_among(key, "readonly ro"))
        return docker_parse_bool(value ?: "true", &mount->read_only);
    if (docker_word_is_among(key, "consistency relabel volume-nocopy volume-label tmpfs-size "
                                  "tmpfs-mode"))
        return true;
    if (!value)
        return false;
    if (strcmp(key, "type") == 0)
        return take_kind(value, mount);
    if (strcmp(key, "bind-propagation") == 0)
        return docker_word_is_among(value, "private rprivate");
    char **path = docker_word_is_among(key, "source src")               ? &mount->source
                  : docker_word_is_among(key, "target dst destination") ? &mount->target
                                                                        : NULL;
    if (path)
        free(MOVE_VALUE(*path, xstrdup(value)));
    return path != NULL;
}

int docker_mount_from_fields(const char *value, DockerMount *mount, Error *err)
{
    static const char FIX[] = "Write type=bind,src=HOST,dst=CONTAINER, perhaps with ,ro. The other "
                              "types are volume and tmpfs.";
    AUTO_STRLIST StrList fields = {0};
    if (!split_fields(value, &fields)) {
        error_record(err, -EINVAL, "a quote is out of place");
        return error_fix(err, -EINVAL, "Put a whole field in quotes, as in \"src=/a,b\".");
    }
    STRLIST_FOREACH (field, &fields) {
        char *content = field;
        const char *key = strsep(&content, "=");
        if (!take_field(key, content, mount)) {
            /* The options of a volume's driver may hold a password. */
            bool shown = content && docker_word_is_among(key, "type ro readonly bind-propagation");
            error_record(err, -EINVAL, "\"%.100s%s%.100s\" is not supported", key, shown ? "=" : "",
                         shown ? content : "");
            return error_fix(err, -EINVAL, FIX);
        }
    }
    return settle_mount(mount, err);
}
