import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.locks.LockSupport;

/** The workloads of src/suites/timers: POOL WORKERS VERB TIMERS. */
record Timers(ScheduledExecutorService scheduler, int timers) {
    private static final long HOUR = 3_600_000_000_000L;
    private static final long MILLISECOND = 1_000_000;

    /** How far ahead a shared deadline is set. It grows until the scheduling fits into it. */
    private static long notice = 50 * MILLISECOND;

    private static ScheduledExecutorService build(String pool, int workers) {
        if (pool.equals("stealing")) {
            // Its own thread sorts and removes the timers, and no row waits for that thread to catch up.
            return new ForkJoinPool(workers);
        }
        var scheduler = new ScheduledThreadPoolExecutor(workers);
        scheduler.setRemoveOnCancelPolicy(true);
        return scheduler;
    }

    static Peer.Workload open(Scanner words) {
        var scheduler = build(words.next(), words.nextInt());
        String verb = words.next();
        Timers timers = new Timers(scheduler, words.nextInt());
        Callable<Peer.Sample> job = switch (verb) {
            case "cancel" -> timers::cancel;
            case "memory" -> timers::memory;
            case "fire" -> timers::fire;
            case "lateness" -> timers::lateness;
            default -> throw new IllegalArgumentException(verb);
        };
        return new Peer.Workload(items -> {
            Peer.Sample sum = job.call();
            for (long done = timers.timers; done < items; done += timers.timers) {
                sum = sum.plus(job.call());
            }
            return sum;
        }, scheduler);
    }

    private Future<?>[] scatter(Future<?>[] handles) {
        long state = 1;
        for (int index = 0; index < timers; index++) {
            long value = index;
            state = Tasks.scramble(state);
            long delay = HOUR + (state >>> 1) % HOUR;
            handles[index] = scheduler.schedule(() -> Tasks.tally(value), delay, NANOSECONDS);
        }
        return handles;
    }

    private static long cancelAll(Future<?>[] handles) {
        long cancelled = 0;
        for (Future<?> handle : handles) {
            cancelled += handle.cancel(false) ? 1 : 0;
        }
        return cancelled;
    }

    private Peer.Sample cancel() throws Exception {
        Future<?>[] handles = new Future<?>[timers];
        return Peer.Sample.of(() -> cancelAll(scatter(handles)));
    }

    private Peer.Sample memory() throws Exception {
        Future<?>[] handles = new Future<?>[timers];
        long[] bytes = new long[1];
        long before = liveBytes();
        return Peer.Sample.of(() -> {
            scatter(handles);
            bytes[0] = Math.ceilDiv(liveBytes() - before, timers);
            return cancelAll(handles);
        }, bytes);
    }

    private static long liveBytes() {
        System.gc();
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
    }

    private Peer.Sample fire() {
        for (; ; notice *= 2) {
            long due = System.nanoTime() + notice;
            for (long next = 1; next <= timers; next++) {
                long value = next;
                scheduler.schedule(() -> Tasks.tally(value), due - System.nanoTime(), NANOSECONDS);
            }
            boolean inTime = due - System.nanoTime() > notice / 5;
            sleepUntil(due - 2 * MILLISECOND);
            long cpu = Peer.Cpu.now();
            sleepUntil(due);
            long checksum = Tasks.awaitTally(timers);
            if (inTime) {
                return new Peer.Sample(System.nanoTime() - due, Peer.Cpu.now() - cpu, checksum);
            }
        }
    }

    private static void sleepUntil(long time) {
        for (long left; (left = time - System.nanoTime()) > 0; ) {
            LockSupport.parkNanos(left);
        }
    }

    /** The checksum is 1 if the timer was not early. */
    private Peer.Sample lateness() throws Exception {
        long[] lateness = new long[1];
        return Peer.Sample.of(() -> {
            long due = System.nanoTime() + MILLISECOND;
            long started = scheduler.schedule(System::nanoTime, MILLISECOND, NANOSECONDS).get();
            lateness[0] = started - due;
            return lateness[0] >= 0 ? 1L : 0L;
        }, lateness);
    }
}
