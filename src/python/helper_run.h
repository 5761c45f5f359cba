/*
 * Runs src/python/helper with the host's Python in the package jail, until a stage is done.
 *
 * The helper reads job.json, and answers in .work/answer.json of the tree, with one of:
 *   {result}                  the stage is done
 *   {error, fix, unfit}
 *   {unpack, strip, folder}   unpack these archives of the cache, given as {digest: label}
 *   {build or clone, folder}  run that folder's "task" in a guest, with its "env" and "out"
 *   {}                        nothing but to start it again
 * After each order it starts over, and finds the outcome on disk. It reads hostile input, so its
 * answers are not trusted: they can name only folders in .work, and only hosts in the command.
 */
#pragma once
#include "package/stages.h"
#include "python/indexes.h"

/* A link to the interpreter, in each guest. A tree names only this, and so fits every host. */
#define PYTHON_GUEST_LINK "/fourwalls-python"

/* Borrowed. */
typedef struct {
    const Policy *policy;
    const LaunchOptions *options;
    const PythonCommand *command;
    const PythonIndexes *indexes;
    const Workshop *shop;
    const char *python; /* from interpreters_find() */
    json_t *packages;   /* to install; NULL to resolve */
    bool newest_only;   /* a Python that the package's newest release refuses is unfit */
} HelperJob;

/* The result is the caller's own, and unchecked. -ENOEXEC means that another Python may do. */
int helper_run(const HelperJob *job, json_t **ret_result, Error *err);
/* Gives `launch` the interpreter, and the host's `tree` as its virtual environment. */
int helper_share_tree(const Policy *policy, const char *python, const char *tree, Launch *launch,
                      Error *err);

/* Pairs of a file's name and its text, and then NULL. The build makes it with src/python/embed. */
extern char *const PYTHON_HELPER_FILES[];
