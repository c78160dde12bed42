import static java.util.concurrent.TimeUnit.NANOSECONDS;

import java.util.concurrent.DelayQueue;
import java.util.concurrent.Delayed;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;

/** The workload of src/suites/timers/delay_queue.rs: ITEMS SPREAD. */
record Delays(DelayQueue<Item> queue, int items, long spread) {
    record Item(long due, long value) implements Delayed {
        @Override
        public long getDelay(TimeUnit unit) {
            return unit.convert(due - System.nanoTime(), NANOSECONDS);
        }

        @Override
        public int compareTo(Delayed other) {
            return Long.compare(due, ((Item) other).due);
        }
    }

    static Peer.Workload open(int items, long spread) {
        Delays delays = new Delays(new DelayQueue<>(), items, spread);
        return Peer.Workload.timed(all -> {
            long sum = 0;
            for (long done = 0; done < all; done += items) {
                sum += delays.pass();
            }
            return sum;
        }, () -> {});
    }

    private long pass() throws Exception {
        FutureTask<Long> consumer = new FutureTask<>(() -> {
            long sum = 0;
            for (int taken = 0; taken < items; taken++) {
                sum += queue.take().value;
            }
            return sum;
        });
        new Thread(consumer).start();
        long start = System.nanoTime();
        long state = 1;
        for (long value = 1; value <= items; value++) {
            state = Tasks.scramble(state);
            queue.put(new Item(start + (state >>> 1) % spread, value));
        }
        return consumer.get();
    }
}
