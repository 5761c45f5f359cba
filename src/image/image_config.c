#include "image/image_config.h"

#include <errno.h>
#include <limits.h>

#include "audit/moment.h"
#include "base/alloc.h"
#include "base/path.h"
#include "package/json.h"

static int check_platform(const json_t *object, Error *err)
{
    const char *os = json_text(object, "os") ?: "?";
    const char *architecture = json_text(object, "architecture") ?: "?";
    if (strcmp(os, IMAGE_OS) == 0 && strcmp(architecture, IMAGE_ARCHITECTURE) == 0)
        return 0;
    error_record(err, -ENOEXEC, "it was built for %.40s/%.40s", os, architecture);
    return error_fix(err, -ENOEXEC, "Use an image for " IMAGE_OS "/" IMAGE_ARCHITECTURE ".");
}

static int read_words(const json_t *settings, const char *key, StrList *words, Error *err)
{
    const json_t *list = json_object_get(settings, key);
    if (!list || json_is_null(list))
        return 0;
    if (json_array_size(list) > IMAGE_MAX_WORDS)
        return error_set(err, -E2BIG, "its %s has more than %d items", key, IMAGE_MAX_WORDS);
    for (size_t i = 0; json_is_string(json_array_get(list, i)); i++)
        strlist_add(words, json_string_value(json_array_get(list, i)));
    if (!json_is_array(list) || words->count != json_array_size(list))
        return error_set(err, -EBADMSG, "its %s is not a list of strings", key);
    return 0;
}

static int read_env(const json_t *settings, StrList *env, Error *err)
{
    AUTO_STRLIST StrList words = {0};
    int r = read_words(settings, "Env", &words, err);
    if (r < 0)
        return r;
    STRLIST_FOREACH (word, &words) {
        if (word[0] == '=' || !strchr(word, '='))
            return error_set(err, -EBADMSG, "its Env has \"%.60s\", which is not NAME=VALUE", word);
        strlist_set_variable(env, word);
    }
    return 0;
}

static int read_word(const json_t *settings, const char *key, char **ret_word, Error *err)
{
    const json_t *value = json_object_get(settings, key);
    if (value && !json_is_null(value) &&
        (!json_is_string(value) || json_string_length(value) >= PATH_MAX - 1))
        return error_set(err, -EBADMSG, "its %s is not a string of less than 4K", key);
    *ret_word = xstrdup(json_string_value(value) ?: "");
    return 0;
}

/* Builders write nanoseconds, which is finer than the record's times. */
static time_t read_time(const char *text)
{
    AUTO_BUF Buf rounded = {0};
    size_t size = strcspn(text, ".");
    buf_add(&rounded, text, size);
    buf_add_text(&rounded, text + size + strspn(text + size, ".0123456789"));
    int64_t ms = 0;
    return moment_parse(buf_span(&rounded), &ms) ? (time_t)(ms / 1000) ?: 1 : 0;
}

int image_config_parse(Span text, ImageConfig *config, Error *err)
{
    json_auto_t *object = NULL;
    AUTO_FREE char *cwd = NULL;
    int r = json_parse(text, "its configuration", &object, err);
    const json_t *settings = json_object_get(object, "config");
    if (r == 0)
        r = check_platform(object, err);
    if (r == 0)
        r = read_words(settings, "Entrypoint", &config->entrypoint, err);
    if (r == 0)
        r = read_words(settings, "Cmd", &config->command, err);
    if (r == 0)
        r = read_env(settings, &config->env, err);
    if (r == 0)
        r = read_word(settings, "User", &config->user, err);
    if (r == 0)
        r = read_word(settings, "WorkingDir", &cwd, err);
    if (r < 0)
        return r;
    config->cwd = path_absolute("/", cwd);
    config->built = read_time(json_text(object, "created") ?: "");
    return 0;
}

void image_config_free(ImageConfig *config)
{
    strlist_free(&config->entrypoint);
    strlist_free(&config->command);
    strlist_free(&config->env);
    free(MOVE_PTR(config->user));
    free(MOVE_PTR(config->cwd));
}

int image_config_command(const ImageConfig *config, const Policy *policy, StrList *argv, Error *err)
{
    /* An empty word alone is how an image, like a user, takes an entry point away. */
    const StrList *own = &config->entrypoint;
    if (policy->entrypoint && policy->entrypoint[0])
        strlist_add(argv, policy->entrypoint);
    else if (!policy->entrypoint && !(own->count == 1 && !own->items[0][0]))
        strlist_add_all(argv, own->items);
    bool is_replaced = policy->entrypoint || policy->command.count > 0;
    strlist_add_all(argv, is_replaced ? policy->command.items : config->command.items);
    if (argv->count > 0)
        return 0;
    (void)error_usage(err, -EINVAL, "the image has no command to run");
    return error_fix(err, -EINVAL, "Give one after --.");
}
