/* A small search indexer, and the example to copy: each batch of documents is an operation, its steps are
 * phases, and a pool of workers parses on the operation's behalf.
 *
 *     dfprof-demo [PROFILE [REPORT]]
 */
#include <ctype.h>
#include <dfprof.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 40, WORKERS = 2, DOCUMENT_BYTES = 4096, VOCABULARY = 20000 };

struct posting {
    uint64_t word;
    uint32_t document, position;
};

struct batch {
    char *text;
    size_t documents;
    struct posting *postings; /* with room for every document's */
    size_t *posting_counts, total;
};

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory) {
        perror("dfprof-demo");
        exit(1);
    }
    return memory;
}

/* ---- Load: made-up text, so that the demo needs no files ---- */

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return *state >> 33;
}

static void write_document(char *text, uint64_t *seed)
{
    for (size_t at = 0; at + 16 < DOCUMENT_BYTES;) {
        uint64_t spelling = next_random(seed) % (1 + next_random(seed) % VOCABULARY);
        for (uint64_t letters = 2 + spelling % 9; letters--;)
            text[at++] = (char)((letters % 7 ? 'a' : 'A') + next_random(&spelling) % 26);
        text[at++] = ' ';
    }
}

static void load(struct batch *batch, uint64_t seed)
{
    DF_PHASE("load");

    batch->text = allocate(batch->documents, DOCUMENT_BYTES);
    batch->postings = allocate(batch->documents * DOCUMENT_BYTES / 3, sizeof *batch->postings);
    batch->posting_counts = allocate(batch->documents, sizeof *batch->posting_counts);
    for (size_t i = 0; i < batch->documents; i++)
        write_document(batch->text + i * DOCUMENT_BYTES, &seed);
    df_scope_add(df_scope_current(), "bytes", (int64_t)batch->documents * DOCUMENT_BYTES);
}

/* ---- Parse: on the pool ---- */

static uint64_t hash_word(const char **text)
{
    uint64_t hash = 14695981039346656037u;

    for (; isalpha((unsigned char)**text); ++*text)
        hash = (hash ^ (uint64_t)tolower((unsigned char)**text)) * 1099511628211u;
    return hash;
}

static size_t tokenize(const struct batch *batch, size_t document)
{
    struct posting *postings = batch->postings + document * (DOCUMENT_BYTES / 3);
    uint32_t count = 0;

    for (const char *text = batch->text + document * DOCUMENT_BYTES; *text;
         text += strspn(text, " "), count++)
        postings[count] = (struct posting){hash_word(&text), (uint32_t)document, count};
    return count;
}

static struct {
    pthread_barrier_t start, done;
    struct batch *batch; /* NULL tells the workers to stop */
    df_scope scope;
    _Atomic size_t next_document;
} pool;

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "parser");
    for (pthread_barrier_wait(&pool.start); pool.batch; pthread_barrier_wait(&pool.start)) {
        df_scope_enter(pool.scope);
        for (size_t document; (document = pool.next_document++) < pool.batch->documents;) {
            pool.batch->posting_counts[document] = tokenize(pool.batch, document);
            df_scope_add(pool.scope, "words", (int64_t)pool.batch->posting_counts[document]);
        }
        df_scope_leave(pool.scope);
        pthread_barrier_wait(&pool.done);
    }
    return unused;
}

static void parse(struct batch *batch)
{
    DF_PHASE("parse");

    pool.batch = batch;
    pool.scope = df_scope_current();
    pool.next_document = 0;
    pthread_barrier_wait(&pool.start);
    pthread_barrier_wait(&pool.done);
}

/* ---- Sort ---- */

static int compare_postings(const void *left, const void *right)
{
    const struct posting *a = left, *b = right;

    if (a->word != b->word)
        return a->word < b->word ? -1 : 1;
    return (a->document > b->document) - (a->document < b->document);
}

static size_t sort(struct batch *batch)
{
    DF_PHASE("sort");
    size_t terms = 0;

    for (size_t i = 0; i < batch->documents; batch->total += batch->posting_counts[i++])
        memmove(batch->postings + batch->total, batch->postings + i * (DOCUMENT_BYTES / 3),
                batch->posting_counts[i] * sizeof *batch->postings);
    qsort(batch->postings, batch->total, sizeof *batch->postings, compare_postings);
    for (size_t i = 0; i < batch->total; i++)
        terms += i == 0 || batch->postings[i].word != batch->postings[i - 1].word;
    return terms;
}

static size_t index_batch(unsigned number)
{
    int large = number % 20 == 13;
    struct batch batch = {.documents = large ? 800 : 150};
    df_scope operation = df_operation_begin("index batch");

    df_scope_tag(operation, "size", large ? "large" : "normal");
    df_scope_add(operation, "documents", (int64_t)batch.documents);
    load(&batch, number);
    parse(&batch);
    size_t terms = sort(&batch);
    free(batch.text);
    free(batch.postings);
    free(batch.posting_counts);
    df_scope_result(operation, "ok");
    df_operation_end(operation);
    return terms;
}

int main(int argc, char **argv)
{
    struct df_options options = DF_OPTIONS_INIT;
    pthread_t workers[WORKERS];
    size_t terms = 0;

    /* With no arguments it starts nothing, and can be run under `dfprof record` instead. */
    options.artifact_path = argc > 1 ? argv[1] : NULL;
    options.report_path = argc > 2 ? argv[2] : NULL;
    if (argc > 1 && df_start(&options) < 0) {
        fprintf(stderr, "dfprof-demo: %s\n", df_last_error());
        return 1;
    }

    pthread_barrier_init(&pool.start, NULL, WORKERS + 1);
    pthread_barrier_init(&pool.done, NULL, WORKERS + 1);
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (unsigned number = 0; number < BATCHES; number++)
        terms += index_batch(number);
    pool.batch = NULL;
    pthread_barrier_wait(&pool.start);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    printf("indexed %d batches, with %zu terms\n", BATCHES, terms);

    if (argc > 1 && df_stop() < 0) {
        fprintf(stderr, "dfprof-demo: %s\n", df_last_error());
        return 1;
    }
    return 0;
}
