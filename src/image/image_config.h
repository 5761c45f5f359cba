/* An image's configuration: what it runs, and how. It is as untrusted as the image. */
#pragma once
#include <time.h>

#include "policy/policy.h"

#define IMAGE_OS "linux"
#define IMAGE_ARCHITECTURE "amd64"

enum {
    IMAGE_MAX_WORDS = 4096 /* in Entrypoint, Cmd or Env */
};

typedef struct {
    StrList entrypoint;
    StrList command;
    StrList env;  /* NAME=VALUE, no name twice */
    char *user;   /* "" if it names none */
    char *cwd;    /* absolute and normal */
    time_t built; /* as its author says; 0 if that is unknown */
} ImageConfig;

/* Fills a zeroed `config`, which the caller frees either way. Refuses any other platform. */
int image_config_parse(Span text, ImageConfig *config, Error *err);
void image_config_free(ImageConfig *config);
/* Adds what is to run, as Docker combines the image's words with the user's. */
int image_config_command(const ImageConfig *config, const Policy *policy, StrList *argv,
                         Error *err);
