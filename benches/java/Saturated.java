import java.util.Scanner;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.ThreadPoolExecutor;

/**
 * The workload of src/suites/wide/saturated.rs: POLICY WORKERS CAPACITY STEPS. The stock policies
 * that discard do not say what they dropped, so these do the same and count it.
 */
final class Saturated {
    private record Offer(long value, long steps) implements Runnable {
        @Override
        public void run() {
            Tasks.work(steps);
            count();
        }

        void count() {
            Tasks.tally(value);
        }
    }

    static Peer.Workload open(Scanner words) {
        RejectedExecutionHandler policy = policy(words.next());
        ThreadPoolExecutor pool = Pools.bounded(words.nextInt(), words.nextInt(), policy);
        long steps = words.nextLong();
        return Peer.Workload.timed(offers -> {
            for (long value = 1; value <= offers; value++) {
                offer(pool, new Offer(value, steps));
            }
            return Tasks.awaitTally(offers);
        }, pool);
    }

    private static void offer(ThreadPoolExecutor pool, Offer offer) {
        try {
            pool.execute(offer);
        } catch (RejectedExecutionException _) {
            offer.count();
        }
    }

    private static RejectedExecutionHandler policy(String name) {
        return switch (name) {
            case "Abort" -> new ThreadPoolExecutor.AbortPolicy();
            case "CallerRuns" -> new ThreadPoolExecutor.CallerRunsPolicy();
            case "Discard" -> (task, _) -> ((Offer) task).count();
            case "DiscardOldest" -> (task, pool) -> {
                if (pool.getQueue().poll() instanceof Offer oldest) {
                    oldest.count();
                }
                pool.execute(task);
            };
            default -> throw new IllegalArgumentException(name);
        };
    }
}
