#include "symbols/guard.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/user.h>

static _Thread_local volatile sig_atomic_t depth, faulted;
static struct sigaction earlier_action;

static void on_missing_page(int signal, siginfo_t *info, void *context)
{
    void *page = (void *)((uintptr_t)info->si_addr & PAGE_MASK);

    (void)context;
    if (depth && info->si_code == BUS_ADRERR &&
        mmap(page, PAGE_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page) {
        faulted = true;
        return;
    }
    sigaction(signal, &earlier_action, NULL);
    raise(signal);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_sigaction = on_missing_page, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, &earlier_action);
}

static void prepare_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sigset_t bus;

    pthread_once(&once, install_handler);
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
}

void dfp_guard_begin(void)
{
    static _Thread_local bool prepared;

    if (!prepared)
        prepare_thread();
    prepared = true;
    if (!depth++)
        faulted = false;
}

bool dfp_guard_end(void)
{
    depth--;
    return !faulted;
}
