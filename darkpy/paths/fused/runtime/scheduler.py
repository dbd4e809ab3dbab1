"""The generated code that shares steps among threads, so that a whole pass is one call from Python.

The calling thread leads. It deals each step's units out in equal runs, one for each seat, and moves on when
all are done. A thread works through its own run and then takes from the others. Nothing ever waits for a
helper that holds no work, so a helper may be late, asleep or descheduled, and the pass goes on without it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from darkpy.paths.fused.ir.values import Index, Int, Ptr, greatest, least
from darkpy.paths.fused.ir.vector import Counter, Function
from darkpy.paths.fused.kernels.base import MOST_EXTRAS
from darkpy.paths.fused.target import Target

# A step is a row of 64-bit words.
KERNEL, UNITS, BITE, ADDRESSES = range(4)  # BITE is the fewest units that are worth taking at a time
STEP_WORDS = ADDRESSES + 3 + MOST_EXTRAS  # the constants, the source, the output, then the extras

# The board is rows of words too, far enough apart never to share a cache line.
BOARD_WORDS = 16
SETTINGS, DONE, SEATS = range(3)  # rows
THREADS, YIELD, LEADING = range(3)  # in SETTINGS: a count, the system's sched_yield, and whether a pass is on
RUN, STEP, GRAIN, SCRATCH = range(4)  # in a seat. A run is its end times HALF, plus its next unit.
HALF = 1 << 32
BIAS = 1 << 30  # on both, so that threads that bite past each other never make the end negative

SPINS = 64  # between offers of the core to another thread
PATIENCE = 400 * SPINS  # about half a millisecond, which bridges the Python between two passes


def functions(target: Target) -> list[Function]:
    return [_work(), _lead(target), _help(target)]


def _cell(board: Ptr, row: Index, word: int = 0) -> Ptr:
    return board.word(row * BOARD_WORDS + word)


def _read(cell: Ptr) -> Int:
    return Int(cell.fn, cell.fn.value(f"load atomic i64, {cell} acquire, align 8"))


def _write(cell: Ptr, value: Index) -> None:
    cell.fn.do(f"store atomic i64 {value}, {cell} release, align 8")


def _add(cell: Ptr, value: Index) -> Int:
    return Int(cell.fn, cell.fn.value(f"atomicrmw add {cell}, i64 {value} acq_rel"))


def _left(run: Int) -> Int:
    return run // HALF - run % HALF


def _work() -> Function:
    """Do units until no seat has any, and return how many. The step cannot end while they are uncounted."""
    fn = Function("work", "ptr %board, i64 %me", "i64")
    board, me = Ptr(fn, "%board"), Int(fn, "%me")
    threads = _cell(board, SETTINGS, THREADS).load_int()
    scratch = _cell(board, SEATS + me, SCRATCH).load_ptr()
    done, previous = Counter(fn, 0), Counter(fn, -1)

    def empty(seat: Ptr, foreign: Index) -> None:
        """The owner takes from the front of a run and others from its back, so that its units follow on."""
        with fn.while_(lambda: _left(_read(seat.word(RUN))) > 0):
            # Shrinking bites: few atomic operations, and yet threads that finish together.
            bite = greatest(_left(_read(seat.word(RUN))), 0) // 4 + _read(seat.word(GRAIN))
            run = _add(seat.word(RUN), bite * (1 - foreign) - bite * HALF * foreign)
            count = least(bite, _left(run))
            for i in fn.loop(count):
                step = seat.word(STEP).load_ptr()
                unit = run % HALF - BIAS + foreign * (_left(run) - count) + i
                arguments = f"{step.word(ADDRESSES)}, i64 {unit}, i64 {previous.get()}, {scratch}"
                fn.do(f"call void {step.word(KERNEL).load_ptr().base}({arguments})")
                previous.set(unit)
                done.set(done.get() + 1)

    for i in fn.loop(threads):
        empty(_cell(board, SEATS + (me + i) % threads), least(i, 1))
    fn.result = f"i64 {done.get()}"
    return fn


def _lead(target: Target) -> Function:
    fn = Function("lead", "ptr %board, ptr %steps, i64 %count")
    board = Ptr(fn, "%board")
    threads, expected = _cell(board, SETTINGS, THREADS).load_int(), Counter(fn, _read(_cell(board, DONE)))
    with _flushing_denormals(fn, target):
        for i in fn.loop(Int(fn, "%count")):
            step = Ptr(fn, "%steps").word(i * STEP_WORDS)
            units = step.word(UNITS).load_int()
            for t in fn.loop(threads):
                start, end = ((units * (t + k) + threads - 1) // threads + BIAS for k in (0, 1))
                fn.do(f"store {step}, {_cell(board, SEATS + t, STEP)}")
                _write(_cell(board, SEATS + t, GRAIN), step.word(BITE).load_int())
                _write(_cell(board, SEATS + t, RUN), end * HALF + start)
            expected.set(expected.get() + units - Int(fn, fn.value(f"call i64 @work({board}, i64 0)")))
            spins = Counter(fn, 0)
            with fn.while_(lambda: _read(_cell(board, DONE)) < expected.get()):
                _idle(board, spins, target)
    _write(_cell(board, SETTINGS, LEADING), 0)  # now, as the caller may have to wait for Python's lock
    return fn


def _help(target: Target) -> Function:
    """Work whenever this seat is dealt some, and return to sleep soon after the last pass ends."""
    fn = Function("help", "ptr %board, i64 %me")
    board, me, spins = Ptr(fn, "%board"), Int(fn, "%me"), Counter(fn, 0)
    with _flushing_denormals(fn, target), fn.while_(lambda: spins.get() < PATIENCE):
        with fn.when(_left(_read(_cell(board, SEATS + me, RUN))) > 0):
            _add(_cell(board, DONE), Int(fn, fn.value(f"call i64 @work({board}, i64 {me})")))
            spins.set(0)
        with fn.when(_read(_cell(board, SETTINGS, LEADING)) > 0):
            spins.set(spins.get() % SPINS)
        _idle(board, spins, target)
    return fn


def _idle(board: Ptr, spins: Counter, target: Target) -> None:
    """Wait a moment. On a crowded machine the thread that is waited for may need this very core."""
    fn = board.fn
    pause = ("aarch64.hint", "i32 1") if target.arm else ("x86.sse2.pause",)
    fn.do(fn.intrinsic("void", *pause))
    spins.set(spins.get() + 1)
    with fn.when(spins.get() % SPINS < 1):
        fn.do(f"call void {_cell(board, SETTINGS, YIELD).load_ptr().base}()")


@contextmanager
def _flushing_denormals(fn: Function, target: Target) -> Iterator[None]:
    """Trained weights often decay to denormals, which are slow. The caller's flags are restored."""
    if target.arm:
        saved = fn.value(fn.intrinsic("i64", "aarch64.get.fpcr"))
        fn.do(fn.intrinsic("void", "aarch64.set.fpcr", f"i64 {fn.value(f'or i64 {saved}, {1 << 24}')}"))
        yield
        fn.do(fn.intrinsic("void", "aarch64.set.fpcr", f"i64 {saved}"))
    else:
        saved, flushing = fn.slot("i32"), fn.slot("i32")
        fn.do(fn.intrinsic("void", "x86.sse.stmxcsr", f"ptr {saved}"))
        flags = fn.value(f"load i32, ptr {saved}")
        fn.do(f"store i32 {fn.value(f'or i32 {flags}, {0x8040}')}, ptr {flushing}")
        fn.do(fn.intrinsic("void", "x86.sse.ldmxcsr", f"ptr {flushing}"))
        yield
        fn.do(fn.intrinsic("void", "x86.sse.ldmxcsr", f"ptr {saved}"))
