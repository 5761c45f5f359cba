/* Definitions that a gate has held back. They wait in the state folder for the user's answer. */
#pragma once
#include <stdint.h>

#include "base/error.h"
#include "base/sha256.h"

typedef struct {
    char id[SHA256_HEX_SIZE]; /* of the lock and exactly this definition */
    char *server;             /* its name */
    char *title;              /* such as: changed tool "add". One line, escaped. */
    char *lock;               /* the name of the server's lock */
    int64_t since;            /* in seconds from 1970 */
    Buf held;                 /* canonical JSON */
    Buf pinned;               /* the same, of what it would replace; empty if it is new */
    const char *kind;         /* "tool", "prompt" or "instructions" */
    Buf name;                 /* as in a JSON string, without the quotes */
} Held;

/* Starts as {0}. */
typedef struct {
    Held *items;
    size_t count;
} HeldList;

/* Adds what waits for the lock of that name, or with NULL for any, by server and then by name. */
int held_list(const char *lock, HeldList *list, Error *err);
/* Adds what the user has rejected for that lock, which can still be accepted. */
int held_list_rejected(const char *lock, HeldList *list, Error *err);
void held_list_free(HeldList *list);

/* Appends lines for a terminal: the server and the title, the diff, and any signs of poisoning. */
void held_render(const Held *held, Buf *out);
/* Appends a JSON object with "id", "server", "kind", "name", "pinned", "held" and "flags". */
void held_render_json(const Held *held, Buf *out);

/* Pins exactly this definition, whatever the server has sent since. Running sessions notice. */
int held_accept(const Held *held, Error *err);
/* It stays held back, but is no longer listed, until the server sends yet another definition. */
int held_reject(const Held *held, Error *err);
/* It no longer waits. A server that sends it again has it held back again. */
int held_forget(const Held *held, Error *err);
