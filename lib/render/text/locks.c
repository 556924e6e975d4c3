#include "render/text/locks.h"

#include "analysis/findings/lock_words.h"
#include "render/text/cells.h"
#include "render/text/lines.h"

enum { FIGURES = 4 };

static const double LEAST_SHOWN = 0.005;

static void blank_cells(struct dfp_table *table, int count)
{
    while (count--)
        dfp_cell_text(table, "");
}

static void begin_row(struct dfp_table *table, int64_t time_ns, double share, int64_t waits,
                      int64_t longest_ns)
{
    dfp_cell_time(table, time_ns);
    dfp_cell_share(table, share);
    if (waits) {
        dfp_cell_count(table, waits);
        dfp_cell_time(table, longest_ns);
    } else {
        blank_cells(table, 2);
    }
}

static void end_row(struct dfp_table *table, struct dfp_finding *words)
{
    struct dfp_buffer text = {0};

    dfp_append_finding(&text, words, NULL);
    dfp_cell_take(table, &text);
    words->parts.len = 0;
}

void dfp_print_contention(FILE *out, const struct dfp_profile *p, const struct dfp_contention *contention)
{
    struct dfp_table table = {.indent = 2};
    struct dfp_arena arena = {0};
    struct dfp_finding words = {.arena = &arena};

    if (!contention)
        return;
    dfp_print_heading(out, "Contended locks", "% of the waiting for locks; for a holder, of its lock's");
    dfp_table_column(&table, "Waited", DFP_RIGHT);
    dfp_table_column(&table, "%", DFP_RIGHT);
    dfp_table_column(&table, "Waits", DFP_RIGHT);
    dfp_table_column(&table, "Longest", DFP_RIGHT);
    dfp_table_column(&table, "Lock, and its holders", DFP_SHRINK);
    dfp_each (lock, &contention->locks) {
        begin_row(&table, lock->time_ns, lock->share, lock->waits, lock->longest_ns);
        dfp_say(&words, "%s, wanted most by ", lock->name ? lock->name : DFP_UNNAMED_LOCK);
        dfp_say_lock_user(&words, p, &lock->waiter);
        end_row(&table, &words);
        dfp_cell_style(&table, DFP_CYAN);
        dfp_each (holder, &lock->holders) {
            if (holder->share < LEAST_SHOWN)
                break;
            for (uint32_t link = 0; link < holder->chain.len; link++) {
                if (link)
                    blank_cells(&table, FIGURES);
                else
                    begin_row(&table, holder->time_ns, holder->share, 0, 0);
                dfp_say(&words, link ? "    held by " : "  held by ");
                dfp_say_chain_link(&words, p, &holder->chain, link);
                end_row(&table, &words);
            }
        }
        if (lock->unknown_share >= LEAST_SHOWN) {
            begin_row(&table, lock->unknown_ns, lock->unknown_share, 0, 0);
            dfp_cell_text(&table, "  holder unknown");
        }
    }
    dfp_table_print(&table, out);
    if (contention->count > contention->locks.len)
        fprintf(out, "  %u of %s; 'dfprof sql' has them all, in the view locks.\n", contention->locks.len,
                dfp_counted(contention->count, "lock").text);
    if (dfp_share(contention->uncaught_ns, contention->time_ns) >= 10 * LEAST_SHOWN)
        fprintf(out,
                "  Waits too short to catch took %s more. Their locks and holders, if any, are unknown.\n",
                dfp_time_text(contention->uncaught_ns).text);
    dfp_arena_free(&arena);
}
