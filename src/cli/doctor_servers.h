/* The part of `doctor` that reads the clients' configs. It runs no server. */
#pragma once
#include "base/buf.h"

/* Appends a JSON array of all servers, or lines about those that need attention. */
void doctor_servers(bool json, Buf *out);
