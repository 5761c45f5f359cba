/* Reading a `docker run` or `podman run` line. This touches no file and no variable. */
#pragma once
#include <stdint.h>

#include "policy/docker_mount.h"

/* What the line asks for, as it spells it. NULL and 0 stand for what it leaves out. */
typedef struct {
    char *image;
    StrList arguments; /* after the image */
    StrList env;       /* NAME=VALUE, or NAME to pass one on */
    StrList env_files;
    DockerMount *mounts; /* no two have the same target */
    size_t mount_count;
    char *workdir; /* absolute */
    char *user;
    char *entrypoint;
    uint64_t memory_bytes;
    unsigned cpus; /* rounded up */
    bool no_network;
} DockerRun;

/* Whether `words`, which is NULL or ends in NULL, is such a line. It may yet be refused. */
bool docker_run_is(char *const *words);
/*
 * Fills a zeroed `run`, which the caller frees either way. A flag that we cannot honour is refused
 * by name, with STATUS_USAGE. No message shows a variable's value.
 */
int docker_run_parse(char *const *words, DockerRun *run, Error *err);
void docker_run_free(DockerRun *run);

/* Appends the entries of an --env-file to `env`, in the form of DockerRun's. */
int docker_env_file_parse(Span text, StrList *env, Error *err);
