#include "collector/scopes/stretch.h"

void dfp_stretch_close(struct dfp_scopes *scopes, struct dfp_stretch *stretch)
{
    dfp_each (scope, &stretch->kept)
        dfp_scope_release(scopes, *scope);
    dfp_array_free(&stretch->texts);
    dfp_array_free(&stretch->paths);
    dfp_array_free(&stretch->calls);
    dfp_array_free(&stretch->cells);
    dfp_array_free(&stretch->counters);
    dfp_array_free(&stretch->kept);
    dfp_map_free(&stretch->numbers);
    free(stretch);
}
