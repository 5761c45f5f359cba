/* What the guest holds in place of a secret. */
#pragma once
#include "wire/secret.h"

/*
 * Returns the caller's own text, as long as `value`. It is made from `seed` and the value's shape
 * alone: its length, a prefix that its issuer gives to all such values, and whether the rest is
 * hex, a UUID, a JWT or user:password.
 */
char *placeholder_for_token(const char *seed, const char *value);
/* The same for a value whose only shape is its length. */
char *placeholder_for_password(const char *seed, size_t size);
/* Whether `word` starts as a known issuer's tokens do and goes on at random, or is a JWT. */
bool placeholder_knows_shape(const char *word);
