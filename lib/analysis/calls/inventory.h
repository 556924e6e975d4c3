/* To be removed with its last user. */
#pragma once

#include "analysis/calls/former.h"
