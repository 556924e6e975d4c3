/* What push reads: a store's reply, and its own journal. */
#include "push/journal.h"
#include "push/protocol.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct dfp_http_reply reply = {0};
    struct dfp_journal journal = {0};
    struct dfp_buffer words = {0};

    dfp_buffer_append(&reply.body, data, size);
    for (reply.status = 200; reply.status <= 400; reply.status += 200) {
        dfp_otlp.judge(&reply, &words);
        dfp_pyroscope.judge(&reply, &words);
    }
    dfp_journal_parse(&journal.entries, dfp_buffer_text(&reply.body));
    dfp_each (entry, &journal.entries)
        if (entry->state > DFP_REMOVED || !entry->name)
            abort();
    dfp_journal_close(&journal);
    dfp_buffer_free(&words);
    dfp_buffer_free(&reply.body);
    return 0;
}
