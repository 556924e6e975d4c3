#include <unistd.h>

static volatile int calls;

__attribute__((noipa)) void plugin_work(void)
{
    calls++;
}

__attribute__((constructor)) static void start(void)
{
    plugin_work();
    calls++;
}

/* It ends in a jump to another library, so it has no return instruction. */
int plugin_rest(void)
{
    return usleep(300000);
}

__attribute__((alias("plugin_rest"))) int plugin_other_name(void);
