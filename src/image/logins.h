/* The user's login to one registry, from the files that Docker, Podman and skopeo write. */
#pragma once
#include "base/error.h"

typedef struct {
    char *entry;  /* JSON that can stand under "auths", or NULL */
    char *helper; /* else the credential helper that may hold one, or NULL. None is ever run */
} ImageLogin;

/*
 * Fills a zeroed `login`, which the caller frees either way, from the first file that has one for
 * `repository`: HOST/PATH, or a start of that. No error quotes a file.
 */
int image_login_find(const char *repository, ImageLogin *login, Error *err);
/* The same for the content of one file. False if that is no JSON object. */
bool image_login_read(Span text, const char *repository, ImageLogin *login);
void image_login_free(ImageLogin *login);
