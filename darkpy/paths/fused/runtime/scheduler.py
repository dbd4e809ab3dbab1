"""The generated code that shares steps among threads, so that a whole pass is one call from Python.

The calling thread leads. It splits a step's units evenly over one work queue for each thread, and moves on
when all are done. A thread empties its own queue and then steals from the others. Nothing ever waits for a
helper that holds no work, so a helper may be late, asleep or descheduled, and the pass goes on without it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from darkpy.paths.fused.ir.values import Index, Int, Ptr, greatest, least
from darkpy.paths.fused.ir.vector import Counter, Function
from darkpy.paths.fused.kernels.base import MOST_EXTRAS
from darkpy.paths.fused.target import Target

# The step table has a row of 64-bit integers for each step.
KERNEL, UNITS, GRAIN, ADDRESSES = range(4)  # GRAIN is the fewest units that are worth claiming at a time
STEP_COLUMNS = ADDRESSES + 3 + MOST_EXTRAS  # the constants, the source, the output, then the extras

# The threads share a control table, whose rows are wide enough never to share a cache line.
CONTROL_COLUMNS = 16
SETTINGS, DONE, QUEUES = range(3)  # its rows: settings, the count of finished units, then a queue a thread
THREADS, YIELD, LEADING = range(3)  # in SETTINGS: a count, the system's sched_yield, and whether a pass is on
RANGE, STEP, LEAST_CLAIM, SCRATCH = range(4)  # in a queue

# A queue's range of units is one integer, end * HALF + start, so that one atomic addition claims from either
# side. Both halves are raised by BIAS, so that claims that overshoot never make the end negative.
HALF = 1 << 32
BIAS = 1 << 30

SPINS = 64  # turns of a waiting loop, after which the thread offers its core to another
PATIENCE = 400 * SPINS  # a helper sleeps after about half a millisecond, longer than Python between passes


def functions(target: Target) -> list[Function]:
    return [_work(), _lead(target), _help(target)]


def _cell(control: Ptr, row: Index, column: int = 0) -> Ptr:
    return control.entry(row * CONTROL_COLUMNS + column)


def _read(cell: Ptr) -> Int:
    return Int(cell.fn, cell.fn.value(f"load atomic i64, {cell} acquire, align 8"))


def _write(cell: Ptr, value: Index) -> None:
    cell.fn.do(f"store atomic i64 {value}, {cell} release, align 8")


def _add(cell: Ptr, value: Index) -> Int:
    return Int(cell.fn, cell.fn.value(f"atomicrmw add {cell}, i64 {value} acq_rel"))


def _left(span: Int) -> Int:
    return span // HALF - span % HALF


def _work() -> Function:
    """Do units until no queue has any, and return how many. The step cannot end while they are uncounted."""
    fn = Function("work", "ptr %control, i64 %me", "i64")
    control, me = Ptr(fn, "%control"), Int(fn, "%me")
    threads = _cell(control, SETTINGS, THREADS).load_int()
    scratch = _cell(control, QUEUES + me, SCRATCH).load_ptr()
    done, previous = Counter(fn, 0), Counter(fn, -1)

    def empty(queue: Ptr, foreign: Index) -> None:
        """The owner claims from the front and a thief (`foreign` is 1) from the back."""
        with fn.while_(lambda: _left(_read(queue.entry(RANGE))) > 0):
            # Shrinking claims: few atomic operations, and yet threads that finish together.
            claim = greatest(_left(_read(queue.entry(RANGE))), 0) // 4 + _read(queue.entry(LEAST_CLAIM))
            span = _add(queue.entry(RANGE), claim * (1 - foreign) - claim * HALF * foreign)
            count = least(claim, _left(span))
            for i in fn.loop(count):
                step = queue.entry(STEP).load_ptr()
                unit = span % HALF - BIAS + foreign * (_left(span) - count) + i
                numbers = f"i64 {unit}, i64 {step.entry(UNITS).load_int()}, i64 {previous.get()}"
                arguments = f"{step.entry(ADDRESSES)}, {numbers}, {scratch}"
                fn.do(f"call void {step.entry(KERNEL).load_ptr().base}({arguments})")
                previous.set(unit)
                done.set(done.get() + 1)

    for i in fn.loop(threads):
        empty(_cell(control, QUEUES + (me + i) % threads), least(i, 1))
    fn.result = f"i64 {done.get()}"
    return fn


def _lead(target: Target) -> Function:
    fn = Function("lead", "ptr %control, ptr %steps, i64 %count")
    control = Ptr(fn, "%control")
    threads, expected = _cell(control, SETTINGS, THREADS).load_int(), Counter(fn, _read(_cell(control, DONE)))
    with _flushing_denormals(fn, target):
        for i in fn.loop(Int(fn, "%count")):
            step = Ptr(fn, "%steps").entry(i * STEP_COLUMNS)
            units = step.entry(UNITS).load_int()
            for t in fn.loop(threads):
                start, end = ((units * (t + k) + threads - 1) // threads + BIAS for k in (0, 1))
                fn.do(f"store {step}, {_cell(control, QUEUES + t, STEP)}")
                _write(_cell(control, QUEUES + t, LEAST_CLAIM), step.entry(GRAIN).load_int())
                _write(_cell(control, QUEUES + t, RANGE), end * HALF + start)
            expected.set(expected.get() + units - Int(fn, fn.value(f"call i64 @work({control}, i64 0)")))
            spins = Counter(fn, 0)
            with fn.while_(lambda: _read(_cell(control, DONE)) < expected.get()):
                _idle(control, spins, target)
    _write(_cell(control, SETTINGS, LEADING), 0)  # now, as the caller may have to wait for Python's lock
    return fn


def _help(target: Target) -> Function:
    """Work whenever this thread's queue has units, and return to sleep soon after the last pass ends."""
    fn = Function("help", "ptr %control, i64 %me")
    control, me, spins = Ptr(fn, "%control"), Int(fn, "%me"), Counter(fn, 0)
    with _flushing_denormals(fn, target), fn.while_(lambda: spins.get() < PATIENCE):
        with fn.when(_left(_read(_cell(control, QUEUES + me, RANGE))) > 0):
            _add(_cell(control, DONE), Int(fn, fn.value(f"call i64 @work({control}, i64 {me})")))
            spins.set(0)
        with fn.when(_read(_cell(control, SETTINGS, LEADING)) > 0):
            spins.set(spins.get() % SPINS)
        _idle(control, spins, target)
    return fn


def _idle(control: Ptr, spins: Counter, target: Target) -> None:
    """Wait a moment. On a crowded machine the thread that is waited for may need this very core."""
    fn = control.fn
    pause = ("aarch64.hint", "i32 1") if target.arm else ("x86.sse2.pause",)
    fn.do(fn.intrinsic("void", *pause))
    spins.set(spins.get() + 1)
    with fn.when(spins.get() % SPINS < 1):
        fn.do(f"call void {_cell(control, SETTINGS, YIELD).load_ptr().base}(i32 0, i32 1, i32 1)")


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
