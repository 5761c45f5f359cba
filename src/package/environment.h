/*
 * Python's virtual environments, conda's prefixes, and the Python that a virtual one was made from.
 *
 * These often lie in a project, where a server may have written. So a marker such as pyvenv.cfg
 * never shares its folder, only the parts that such an environment has, and no link is followed.
 */
#pragma once
#include "package/launch.h"

typedef enum {
    ENVIRONMENT_NONE,
    ENVIRONMENT_VIRTUAL,
    ENVIRONMENT_CONDA,
    ENVIRONMENT_PYTHON, /* an installation; only ever a virtual environment's base */
} EnvironmentKind;

typedef struct {
    EnvironmentKind kind;
    char *folder; /* without links; never a general one */
} Environment;

/* The nearest virtual or conda environment of which `path`, whose folder has no links, is part. */
Environment environment_of(const char *path);
/*
 * The Python that a virtual environment names as its home, if that is one. `*ret_spelled` is the
 * caller's own copy of that folder as the environment spells it.
 */
Environment environment_base(const Environment *virtual, char **ret_spelled);
/* The caller's own path of that Python's standard library, even in a general folder; or NULL. */
char *environment_base_library(const Environment *virtual);
/* Shares each of its parts that `launch` does not show yet. */
void environment_share(const Environment *environment, Launch *launch);
/* Keeps its package manager's settings from the guest, even beneath a grant. */
void environment_withhold(const Environment *environment, Launch *launch);
/* Adds the project folders, without links, that its editable installs run from. */
void environment_editables(const Environment *environment, StrList *folders);
void environment_free(Environment *environment);

/* The texts behind those. The caller's own value of `key` in a pyvenv.cfg, or NULL. */
char *environment_setting(const char *text, const char *key);
/* Adds the absolute paths that a .pth file lists. */
void environment_read_paths(const char *text, StrList *paths);
/* Adds the absolute path in a direct_url.json, if that is of an editable install. */
void environment_read_origin(const char *text, StrList *paths);
