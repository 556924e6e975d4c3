/* Has Graphviz place the boxes and arrows of call graphs. It is given numbers only, never a name, and the
 * page draws the result with the weights of whatever is selected. */
#include "render/page/parts.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_graph(FILE *out, const struct dfp_page_graph *graph)
{
    fprintf(out,
            "digraph %u { nslimit=4; mclimit=0.5; ranksep=0.36; nodesep=0.2; edge [dir=none]\n"
            "node [shape=box, label=\"\", fixedsize=true, width=2.3, height=0.56]\n",
            graph->row);
    dfp_each (function, &graph->functions)
        fprintf(out, "%u\n", *function);
    dfp_each (edge, &graph->edges)
        fprintf(out, "%u -> %u [weight=%d]\n", edge->caller, edge->callee, edge->heaviest ? 4 : 1);
    fputs("}\n", out);
}

static bool run_dot(FILE *in, FILE *out)
{
    posix_spawn_file_actions_t actions;
    pid_t dot;
    int status = 1;

    rewind(in);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(in), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawnp(&dot, "dot", &actions, NULL, (char *[]){"dot", "-Tjson0", NULL}, environ) == 0)
        waitpid(dot, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    rewind(out);
    return status == 0;
}

json_t *dfp_page_layouts_json(const dfp_page_graphs *graphs)
{
    FILE *in = tmpfile(), *out = tmpfile();
    json_t *layouts = json_array();
    uint32_t count = in && out ? graphs->len : 0;

    for (uint32_t i = 0; i < count; i++)
        write_graph(in, &graphs->items[i]);
    if (count && run_dot(in, out))
        while (count--)
            json_array_append_new(layouts, json_loadf(out, JSON_DISABLE_EOF_CHECK, NULL));
    if (in)
        fclose(in);
    if (out)
        fclose(out);
    return layouts;
}
