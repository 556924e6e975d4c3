/* Reading other tools' profiles, known by their content; man 7 dfprof-formats says what each one gives.
 * Error messages do not name the file: the caller puts "PATH: " before the cause. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/profile.h"

/* The most bytes of one foreign file. */
#define DFP_IMPORT_MAX_BYTES (((size_t)2 << 30) - 1)

/* Replaces gzipped bytes with their contents, and leaves any others as they are. */
int dfp_gunzip(struct dfp_buffer *bytes, struct dfp_error *err);

/* Fills a newly initialised profile from bytes that are neither gzipped nor a .dfprofile of our own. The
 * caller runs dfp_profile_finish. Whatever was skipped or estimated is told in the profile's notices. */
int dfp_import(const uint8_t *data, size_t len, struct dfp_profile *profile, struct dfp_error *err);

/* 0 for a path. For a web link, fails with the command that would download the profile behind it; that remedy
 * lasts until the next call. */
int dfp_refuse_link(const char *argument, struct dfp_error *err);
