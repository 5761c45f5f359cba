/* How the help and the man pages arrange the tables of commands and options. */
#pragma once
#include "cli/command.h"

/* The headings of the commands, in order; ends with NULL. */
extern const char *const GUIDE_TOPICS[];

/* One of GUIDE_TOPICS: the last, for a command that has no other. */
const char *guide_topic(const Command *command);
/* Whole lines for a shell, or NULL. A NULL `command` stands for the whole program. */
const char *guide_example(const Command *command);
/* The heading that starts at this row of OPTIONS, or NULL if the one before goes on. */
const char *guide_option_heading(const Option *option);
