import java.util.Arrays;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;

/** The stages of src/suites/stages.rs: POOL VERB GROUP. */
record Stages(ExecutorService pool, int group) {
    static Peer.Workload open(Scanner words) {
        ExecutorService pool = Pools.build(words);
        String verb = words.next();
        Stages stages = new Stages(pool, words.nextInt());
        Peer.Work fromFirst = switch (verb) {
            case "chain" -> stages::chain;
            case "all" -> stages::all;
            case "timeout" -> stages::timeout;
            default -> throw new IllegalArgumentException(verb);
        };
        return Peer.Workload.timed(tasks -> {
            long sum = 0;
            for (long first = 1; first <= tasks; first += stages.group) {
                sum += fromFirst.run(first);
            }
            return sum;
        }, pool);
    }

    private long chain(long first) {
        CompletableFuture<Long> head = new CompletableFuture<>();
        CompletableFuture<Long> last = head;
        for (int index = 0; index < group; index++) {
            long value = first + index;
            last = last.thenApplyAsync(sum -> sum + value, pool);
        }
        head.complete(0L);
        return last.join();
    }

    private long all(long first) throws Exception {
        CompletableFuture<?>[] tasks = new CompletableFuture<?>[group];
        Arrays.setAll(tasks, index -> submit(first + index));
        CompletableFuture.allOf(tasks).join();
        return Tasks.sum(Arrays.asList(tasks));
    }

    private long timeout(long first) throws Exception {
        CompletableFuture<?>[] tasks = new CompletableFuture<?>[group];
        Arrays.setAll(tasks, index -> submit(first + index).orTimeout(60, TimeUnit.SECONDS));
        return Tasks.sum(Arrays.asList(tasks));
    }

    private CompletableFuture<Long> submit(long value) {
        return CompletableFuture.supplyAsync(() -> value, pool);
    }
}
