/* Where fourwalls keeps things. Every result is the caller's own absolute path. */
#pragma once
#include "base/error.h"
#include "base/strlist.h"

typedef enum {
    PLACE_CONFIG, /* policies */
    PLACE_STATE,  /* records, locks, kept folders */
    PLACE_CACHE,  /* whatever can be made again */
    PLACE_COUNT,
} Place;

/* The XDG variable that moves a place, and the folder in the home that it stands for. */
const char *place_variable(Place place);
const char *place_in_home(Place place);
/* The user's home folder, as HOME or else the password file spells it. */
int place_home(char **ret_path, Error *err);
/* Whether `folder`, which has no links, is the home folder or holds it. */
bool place_holds_home(const char *folder);
/* The folder `inside` a place ("" for the place itself), which may not exist. */
int place_path(Place place, const char *inside, char **ret_path, Error *err);
/* The same folder, made with mode 0700 if missing, as a path without links. */
int place_make(Place place, const char *inside, char **ret_path, Error *err);
/* Like place_path(), and adds the names in there, in order. A missing folder is an empty one. */
int place_list(Place place, const char *inside, char **ret_path, StrList *names, Error *err);
/* The running program. */
int place_program(char **ret_path, Error *err);
/* A helper program or guest file: beside the program in a build, else in ../libexec/fourwalls. */
int place_part(const char *name, char **ret_path, Error *err);
