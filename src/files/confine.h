/* The file broker's jail. */
#pragma once
#include "jail/jail.h"
#include "wire/files.h"

/* Newer than the headers that we build with, and the same on every architecture. */
enum {
    SYSCALL_FCHMODAT2 = 452
};

/* Fills a zeroed `jail`. Its mount i is share i. */
void files_jail(const FilesSetup *setup, Jail *jail);
