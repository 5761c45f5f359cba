/* Ties `run` to its client. */
#pragma once

/*
 * From now on this process gets SIGHUP when its parent dies or nobody reads its stdout, even while
 * it blocks in preparing a package.
 */
void lifeline_start(void);
