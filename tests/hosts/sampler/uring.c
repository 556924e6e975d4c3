/* Prints how many KB it can register with io_uring, or -1 when it can have no ring. */
#include <linux/io_uring.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { STEP = 64 << 10, MOST = 16 << 20 };

int main(void)
{
    struct io_uring_params parameters = {0};
    long ring = syscall(SYS_io_uring_setup, 4, &parameters), bytes = 0;
    char *memory = mmap(NULL, MOST, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, MOST, MADV_NOHUGEPAGE);
    for (long step = MOST / 2; ring >= 0 && step >= STEP; step /= 2) {
        struct iovec buffer = {memory, (size_t)(bytes + step)};
        if (syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) == 0)
            bytes += step;
        syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, NULL, 0);
    }
    printf("%ld\n", ring < 0 ? -1 : bytes >> 10);
    return 0;
}
