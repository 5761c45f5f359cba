/* What `wrap` prints. Each function appends to `out`, with untrusted text escaped. */
#pragma once
#include "cli/wrap_plan.h"

/* Whether stdout is a terminal that wants colour. */
bool wrap_view_has_colour(void);
/* Each server's reach today and afterwards, and each file's diff. */
void wrap_view_plan(const WrapPlan *plan, bool colour, Buf *out);
/* What became of the planned servers, and what to do next. */
void wrap_view_outcome(const WrapPlan *plan, bool colour, Buf *out);
void wrap_view_json(const WrapPlan *plan, Buf *out);
