"""Plays the scene that its first argument names. The second is the path of native.c, built as a library."""

import ctypes
import os
import signal
import sys
import threading
import time

native = ctypes.CDLL(sys.argv[2])


def lasting(ms):
    """Yields until this thread has used that much CPU time."""
    until = time.thread_time() + ms / 1000
    while time.thread_time() < until:
        yield


def burn(ms):
    for _ in lasting(ms):
        total = 0
        for number in range(5000):
            total += number


def in_threads(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def left():
    native.native_left(200)


def right():
    native.native_right(200)


def alternates():
    for _ in lasting(300):
        for _ in range(10):
            left()
            right()


def produces():
    yield burn(40)


def delegates():
    yield from produces()


async def awaited():
    burn(40)


async def awaits():
    await awaited()


class Größe:
    def __init__(self):
        burn(40)


def called_back():
    burn(40)


def in_a_thread():
    burn(60)


def two_lines():
    for _ in lasting(120):
        pair = (1,

                native.native_left(500),  # one line

                native.native_right(700))  # another line
    return pair


def sleeps():
    time.sleep(0.15)


def everything():
    import asyncio
    list(delegates())
    asyncio.run(awaits())
    Größe()
    native.native_calls_back(ctypes.CFUNCTYPE(None)(called_back))
    in_threads(in_a_thread, in_a_thread)
    two_lines()
    sleeps()
    alternates()


def remade():
    """Each function is freed before the next is made, so its memory and that of its names are used again."""
    for turn, _ in enumerate(lasting(300)):
        side = "left" if turn % 2 else "right"
        names = {"native": native}
        source = f"def {side:_<5}_{turn % 7}(): native.native_{side}(300)"
        exec(compile(source, f"{side:_<5}.py", "exec"), names)
        names[f"{side:_<5}_{turn % 7}"]()
        names.clear()


def churns():
    """Spends its time entering and leaving frames, in threads that outlive the interpreter."""
    def down(depth):
        if not depth:
            raise KeyError
        return sum(map(down, [depth - 1])) if depth % 5 == 0 else down(depth - 1)

    def work(ms):
        for _ in lasting(ms):
            generator = (sorted([1], key=lambda _: 1) for _ in range(3))
            for call in (lambda: down(200), lambda: (next(generator), generator.throw(KeyError()))):
                try:
                    call()
                except KeyError:
                    pass

    for target, amount in (work, 10 ** 6), (native.native_left, 10 ** 8):
        threading.Thread(target=target, args=(amount,), daemon=True).start()
    work(300)
    print("done")


def recurse(depth, through_c):
    if not depth:
        return burn(60)
    return next(map(recurse, [depth - 1], [True])) if through_c else recurse(depth - 1, False)


def deep():
    sys.setrecursionlimit(10000)
    recurse(500, False)
    in_threads(lambda: recurse(300, True))
    in_threads(lambda: recurse(6000, False))


def in_a_fork():
    burn(60)


def spawned():
    burn(60)


def has_children():
    import subprocess
    if not os.fork():
        in_a_fork()
        os._exit(0)
    os.wait()
    subprocess.run([sys.executable, "-I", __file__, "spawned", sys.argv[2]], check=True)
    os.execv("/bin/sh", ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; echo survived"])


def masks_signals():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    burn(150)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    spawned()


def takes_the_signal():
    calls = []
    signal.signal(signal.SIGURG, lambda *_: calls.append(time.thread_time()))
    burn(600)
    print(len(calls))


def never_interrupted():
    libc = ctypes.CDLL(None)
    interrupted = 0
    for _ in lasting(200):
        native.native_left(30)
        interrupted += libc.usleep(1) != 0
    print(interrupted)


def naps():
    print("here", flush=True)
    while True:
        burn(10)
        time.sleep(0.02)


globals()[sys.argv[1]]()
