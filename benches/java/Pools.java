import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** The workloads of src/executors: POOL VERB PRODUCERS BATCH PAUSE STEPS BYTES. */
record Pools(ExecutorService pool, int producers, long batch, long pause, long steps, int bytes) {
    static Peer.Workload open(Scanner words) {
        ExecutorService pool = build(words);
        String verb = words.next();
        int producers = words.nextInt();
        long batch = words.nextLong() / producers;
        Pools load = new Pools(
                pool, producers, batch, words.nextLong(), words.nextLong(), words.nextInt());
        Peer.Work work = switch (verb) {
            case "execute" -> tasks -> load.produce(tasks, load::execute) + Tasks.awaitTally(tasks);
            case "submit" -> tasks -> load.produce(tasks, load::submit);
            case "invokeAll" -> tasks -> load.produce(tasks, load::invokeAll);
            default -> throw new IllegalArgumentException(verb);
        };
        return Peer.Workload.timed(work, pool);
    }

    /** Builds a pool for each task, and closes it. */
    static Peer.Workload usedOnce(int workers) {
        return Peer.Workload.timed(tasks -> {
            long sum = 0;
            for (long next = 1; next <= tasks; next++) {
                long value = next;
                try (ExecutorService pool = Executors.newFixedThreadPool(workers)) {
                    sum += pool.submit(() -> value).get();
                }
            }
            return sum;
        }, () -> {});
    }

    /** A task submits subtasks to its own pool, and joins each. */
    static Peer.Workload nested(ExecutorService pool) {
        return Peer.Workload.timed(tasks -> pool.submit(() -> {
            long sum = 0;
            for (long next = 1; next <= tasks; next++) {
                long value = next;
                sum += pool.submit(() -> value).get();
            }
            return sum;
        }).get(), pool);
    }

    private record Ranked(int priority, long value) implements Runnable, Comparable<Ranked> {
        @Override
        public void run() {
            Tasks.tally(value);
        }

        @Override
        public int compareTo(Ranked other) {
            return priority != other.priority
                    ? Integer.compare(priority, other.priority)
                    : Long.compare(value, other.value);
        }
    }

    /** Executes batches of tasks with 16 scattered priorities. */
    static Peer.Workload ranked(int workers, int batch) {
        ExecutorService pool = new ThreadPoolExecutor(
                workers, workers, 0, TimeUnit.SECONDS, new PriorityBlockingQueue<>());
        return Peer.Workload.timed(tasks -> {
            long sum = 0;
            for (long done = 0; done < tasks; done += batch) {
                for (long value = 1; value <= batch; value++) {
                    pool.execute(new Ranked((int) (value * 7 % 16), value));
                }
                sum += Tasks.awaitTally(batch);
            }
            return sum;
        }, pool);
    }

    /** Reads "fixed WORKERS", "stealing WORKERS", "cached" or "blocking WORKERS CAPACITY". */
    static ExecutorService build(Scanner words) {
        String kind = words.next();
        return switch (kind) {
            case "fixed" -> Executors.newFixedThreadPool(words.nextInt());
            case "stealing" -> Executors.newWorkStealingPool(words.nextInt());
            case "cached" -> Executors.newCachedThreadPool();
            case "blocking" -> bounded(words.nextInt(), words.nextInt(), Pools::waitForRoom);
            default -> throw new IllegalArgumentException(kind);
        };
    }

    static ThreadPoolExecutor bounded(int workers, int capacity, RejectedExecutionHandler policy) {
        return new ThreadPoolExecutor(
                workers, workers, 0, TimeUnit.SECONDS, new ArrayBlockingQueue<>(capacity), policy);
    }

    private static void waitForRoom(Runnable task, ThreadPoolExecutor pool) {
        try {
            pool.getQueue().put(task);
        } catch (InterruptedException interrupt) {
            throw new RejectedExecutionException(interrupt);
        }
    }

    private long produce(long tasks, Tasks.Side producer) throws Exception {
        var others = Tasks.start(tasks, 1, producers, producer);
        return producer.run(1, tasks / producers + 1) + Tasks.sum(others);
    }

    private long execute(long start, long end) throws InterruptedException {
        for (long first = start; first < end; first += batch) {
            executeBatch(first, Math.min(end, first + batch));
            if (pause == 0) {
                CountDownLatch done = new CountDownLatch(1);
                pool.execute(done::countDown);
                done.await();
            } else {
                LockSupport.parkNanos(pause);
            }
        }
        return 0;
    }

    private void executeBatch(long start, long end) {
        for (long value = start; value < end; value++) {
            pool.execute(task(value));
        }
    }

    private Runnable task(long value) {
        if (steps > 0) {
            return () -> {
                Tasks.work(steps);
                Tasks.tally(value);
            };
        }
        if (bytes > 8) {
            long[] words = Tasks.words(value, bytes);
            return () -> Tasks.tally(words[0]);
        }
        return bytes == 0 ? () -> Tasks.tally(1) : () -> Tasks.tally(value);
    }

    private long submit(long start, long end) throws Exception {
        List<Future<Object>> futures = new ArrayList<>((int) batch);
        long sum = 0;
        for (long first = start; first < end; first += batch) {
            futures.clear();
            submitBatch(first, Math.min(end, first + batch), futures);
            sum += Tasks.sum(futures);
        }
        return sum;
    }

    private long invokeAll(long start, long end) throws Exception {
        long sum = 0;
        for (long first = start; first < end; first += batch) {
            sum += Tasks.sum(pool.invokeAll(callables(first, Math.min(end, first + batch))));
        }
        return sum;
    }

    private static List<Callable<Long>> callables(long start, long end) {
        List<Callable<Long>> tasks = new ArrayList<>((int) (end - start));
        for (long next = start; next < end; next++) {
            long value = next;
            tasks.add(() -> value);
        }
        return tasks;
    }

    private void submitBatch(long start, long end, List<Future<Object>> futures) {
        for (long next = start; next < end; next++) {
            long value = next;
            futures.add(pool.submit(() -> Tasks.item(value, bytes)));
        }
    }
}
