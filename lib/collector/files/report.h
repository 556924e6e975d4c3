/* An output's HTML report, which `dfprof report` makes from the finished profile. */
#pragma once

#include "collector/files/output_file.h"

/* Finds out, before the capture, whether the report could be written. */
int dfp_report_check(const struct dfp_output_file *file, struct dfp_error *err);
/* Writes it from the good pieces. Then removes them, if they were wanted only for this. */
int dfp_report_write(const struct dfp_output_file *file, struct dfp_error *err);
