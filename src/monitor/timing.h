/* With FOURWALLS_TIMING set, says on stderr how long after our start each phase ended. */
#pragma once

void timing_mark(const char *phase);
