/* A record for people. All of these shorten what is long and escape what could steer a terminal. */
#pragma once
#include "base/buf.h"

/* Appends one line, with its line end, for an entry from line_parse(). */
void display_entry(Span entry, Buf *out);
/* The same for a line that line_parse() refused. */
void display_damaged(Span line, Buf *out);
/* Appends a JSON string's content, or any other value as it is written. */
void display_value(Span value, Buf *out);
/* Appends a JSON array of strings as a command line. */
void display_command(Span words, Buf *out);
