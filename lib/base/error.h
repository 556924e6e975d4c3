/* Errors carry a cause and a remedy. The place that knows what went wrong fills the record, its callers
 * pass the code up, and the program prints it once. */
#pragma once

struct dfp_error {
    int code; /* -errno; -EBADMSG is input that is damaged or in the wrong format, -E2BIG past a limit */
    char cause[768];
    const char *remedy; /* static, or NULL */
};

/* Fills *err and returns code. The arguments may point into err->cause, to add context to it. */
int dfp_fail(struct dfp_error *err, int code, const char *remedy, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
