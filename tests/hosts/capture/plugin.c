#include <dfprof.h>

df_scope plugin_work(df_scope current)
{
    return df_scope_current() == current ? df_phase_begin("in the plugin") : 0;
}
