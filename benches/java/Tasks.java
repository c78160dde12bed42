import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/** What tasks do, and how those that return nothing are counted: the twin of src/tasks.rs. */
final class Tasks {
    /** One thread's share of the tally, in the middle of an array that keeps its line private. */
    private record Share(Thread owner, AtomicLongArray cells) {}

    private static final long PAUSE = 100_000;
    private static final int TASKS = 16;
    private static final int SUM = 17;
    private static final Queue<Share> SHARES = new ConcurrentLinkedQueue<>();
    private static final ThreadLocal<AtomicLongArray> SHARE = ThreadLocal.withInitial(() -> {
        AtomicLongArray cells = new AtomicLongArray(34);
        SHARES.add(new Share(Thread.currentThread(), cells));
        return cells;
    });

    static long scramble(long state) {
        state ^= state << 13;
        state ^= state >>> 7;
        return state ^ state << 17;
    }

    static void work(long steps) {
        long state = 1;
        for (long step = 0; step < steps; step++) {
            state = scramble(state);
        }
        if (state == 0) {
            throw new AssertionError("xorshift never reaches zero");
        }
    }

    static long[] words(long value, int bytes) {
        long[] words = new long[bytes / 8];
        Arrays.fill(words, value);
        return words;
    }

    /** A value as an object with so many bytes of content. */
    static Object item(long value, int bytes) {
        return bytes == 8 ? Long.valueOf(value) : words(value, bytes);
    }

    static long valueOf(Object item) {
        return item instanceof long[] words ? words[0] : (Long) item;
    }

    static void tally(long value) {
        AtomicLongArray cells = SHARE.get();
        cells.setPlain(SUM, cells.getPlain(SUM) + value);
        cells.setRelease(TASKS, cells.getPlain(TASKS) + 1);
    }

    /** Waits for the stragglers among so many tasks, clears the tally, and returns its sum. */
    static long awaitTally(long tasks) {
        long start = System.nanoTime();
        while (true) {
            long ran = 0;
            for (Share share : SHARES) {
                ran += share.cells().get(TASKS);
            }
            if (ran >= tasks) {
                break;
            }
            if (System.nanoTime() - start > 20_000_000_000L) {
                throw new IllegalStateException("only " + ran + " of " + tasks + " tasks ran");
            }
            if (System.nanoTime() - start < PAUSE) {
                Thread.yield();
            } else {
                LockSupport.parkNanos(PAUSE);
            }
        }
        long sum = 0;
        for (Share share : SHARES) {
            sum += share.cells().getAndSet(SUM, 0);
            share.cells().set(TASKS, 0);
        }
        SHARES.removeIf(share -> !share.owner().isAlive());
        return sum;
    }

    /** One thread's work on the values from start up to end. It returns a part of the checksum. */
    interface Side {
        long run(long start, long end) throws Exception;
    }

    /** Cuts the values 1 to items into equal parts, and starts a thread on each from the first. */
    static List<FutureTask<Long>> start(long items, int first, int parts, Side side) {
        List<FutureTask<Long>> threads = new ArrayList<>();
        for (int index = first; index < parts; index++) {
            long start = items * index / parts + 1;
            long end = items * (index + 1) / parts + 1;
            threads.add(new FutureTask<>(() -> side.run(start, end)));
            new Thread(threads.getLast()).start();
        }
        return threads;
    }

    static long sum(List<? extends Future<?>> futures) throws Exception {
        long sum = 0;
        for (var future : futures) {
            sum += valueOf(future.get());
        }
        return sum;
    }
}
