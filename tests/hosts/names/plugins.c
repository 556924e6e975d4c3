/* Runs library_entry from each library in turn, and prints where it was. Between loading and running one, an
 * argument "A=B" renames A over B, and "-A" deletes A. */
#include "spin.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int change_file(char *order)
{
    char *equals = strchr(order, '=');

    if (equals) {
        *equals = '\0';
        return rename(order, equals + 1);
    }
    return unlink(order + 1);
}

static OWN_FRAME void own_work(void)
{
    SPIN();
}

OWN_FRAME int main(int argc, char **argv)
{
    for (int i = 1; i < argc;) {
        void *plugin = dlopen(argv[i++], RTLD_NOW);
        void (*entry)(void) = plugin ? dlsym(plugin, "library_entry") : NULL;
        if (!entry)
            return 1;
        for (; i < argc && (argv[i][0] == '-' || strchr(argv[i], '=')); i++)
            if (change_file(argv[i]))
                return 1;
        printf("%p\n", entry);
        entry();
        dlclose(plugin);
    }
    own_work();
    return 0;
}
