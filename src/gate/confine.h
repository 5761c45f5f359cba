#pragma once
#include "jail/jail.h"

/* Describes the gate's jail: no files and no network, only the descriptors that it is given. */
void gate_confine(Jail *ret_jail);
