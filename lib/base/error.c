#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int dfp_fail(struct dfp_error *err, int code, const char *remedy, const char *format, ...)
{
    char cause[sizeof err->cause];
    va_list args;

    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    memcpy(err->cause, cause, strlen(cause) + 1);
    err->code = code;
    err->remedy = remedy;
    return code;
}
