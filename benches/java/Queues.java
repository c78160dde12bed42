import java.util.Scanner;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingDeque;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.PriorityBlockingQueue;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.locks.LockSupport;

/**
 * The workloads of src/channels: KIND CAPACITY, and then "stream PRODUCERS CONSUMERS BYTES",
 * "shuffled PRODUCERS CONSUMERS" or "wake PAUSE".
 */
record Queues(BlockingQueue<Object> queue) {
    private record Stamped(long value, long sent) {}

    static Peer.Workload open(Scanner words) {
        Queues queues = new Queues(build(words.next(), words.nextInt()));
        String verb = words.next();
        Peer.Runner runner = switch (verb) {
            case "stream" -> queues.stream(words.nextInt(), words.nextInt(), words.nextInt());
            case "shuffled" -> queues.shuffled(words.nextInt(), words.nextInt());
            case "wake" -> queues.wakeUp(words.nextLong());
            default -> throw new IllegalArgumentException(verb);
        };
        return new Peer.Workload(runner, () -> {});
    }

    private static BlockingQueue<Object> build(String kind, int capacity) {
        return switch (kind) {
            case "synchronous" -> new SynchronousQueue<>();
            case "fair" -> new SynchronousQueue<>(true);
            case "array" -> new ArrayBlockingQueue<>(capacity);
            case "linked" -> new LinkedBlockingQueue<>();
            case "deque" -> new LinkedBlockingDeque<>();
            case "priority" -> new PriorityBlockingQueue<>();
            default -> throw new IllegalArgumentException(kind);
        };
    }

    private Peer.Runner stream(int producers, int consumers, int bytes) {
        return run(producers, consumers, -1L, (start, end) -> {
            for (long value = start; value < end; value++) {
                queue.put(Tasks.item(value, bytes));
            }
            return 0;
        });
    }

    /** Items carry a scattered priority in their upper half. */
    private Peer.Runner shuffled(int producers, int consumers) {
        return run(producers, consumers, 0xFFFF_FFFFL, (start, end) -> {
            for (long value = start; value < end; value++) {
                queue.put(value * 0x9E37_79B9L << 32 | value);
            }
            return 0;
        });
    }

    private Peer.Runner run(int producers, int consumers, long valueBits, Tasks.Side producer) {
        Tasks.Side consumer = (start, end) -> {
            long sum = 0;
            for (long taken = start; taken < end; taken++) {
                sum += Tasks.valueOf(queue.take()) & valueBits;
            }
            return sum;
        };
        return items -> Peer.Sample.of(() -> {
            var threads = Tasks.start(items, 0, consumers, consumer);
            threads.addAll(Tasks.start(items, 0, producers, producer));
            return Tasks.sum(threads);
        });
    }

    private Peer.Runner wakeUp(long pause) {
        return items -> {
            long[] delays = new long[(int) items];
            Tasks.Side consumer = (_, _) -> {
                long sum = 0;
                for (int index = 0; index < items; index++) {
                    Stamped item = (Stamped) queue.take();
                    delays[index] = System.nanoTime() - item.sent();
                    sum += item.value();
                }
                return sum;
            };
            return Peer.Sample.of(() -> {
                var threads = Tasks.start(items, 0, 1, consumer);
                for (long value = 1; value <= items; value++) {
                    LockSupport.parkNanos(pause);
                    queue.put(new Stamped(value, System.nanoTime()));
                }
                return Tasks.sum(threads);
            }, delays);
        };
    }
}
