/* The folder of records: their names, and which of their sessions still run. */
#pragma once
#include <sys/types.h>

#include "base/error.h"
#include "base/strlist.h"

/* Inside PLACE_STATE. */
#define STORE_FOLDER "records"
#define STORE_SUFFIX ".jsonl"

enum {
    SESSION_ID_SIZE = sizeof("20261225T124501-3fa9c2")
};

/* Ids sort by the microsecond in which they were made. */
void session_id_make(char ret_id[SESSION_ID_SIZE]);
bool session_id_is_valid(const char *text);

typedef struct {
    char *folder;
    StrList sessions; /* oldest first */
} Store;

#define AUTO_STORE AUTO(store_free)

/* Fills a zeroed `store`, which the caller frees either way. A missing folder is an empty one. */
int store_list(Store *store, Error *err);
void store_free(Store *store);
/* Whether `wanted` is the id `session`, or its start or end. */
bool session_id_matches(const char *session, const char *wanted);
/* Borrows the id of the one session that matches, or of the latest for NULL or "latest". */
int store_select(const Store *store, const char *wanted, const char **ret_session, Error *err);
/* Returns a descriptor for reading the record. */
int store_open(const Store *store, const char *session, Error *err);

/* Marks the record at `fd` as that of a running session, until it is closed or we die. */
int store_mark_running(int fd);
/* `*ret_pid`, if asked for, is the marking process, or 0 if it is in another PID namespace. */
bool store_is_running(int fd, pid_t *ret_pid);
