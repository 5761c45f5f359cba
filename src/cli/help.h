/* The text of --help, made from the tables of commands and options. */
#pragma once
#include "cli/command.h"

void help_overview(Buf *out);
void help_command(const Command *command, Buf *out);
