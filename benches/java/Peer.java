import com.sun.management.OperatingSystemMXBean;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.management.ManagementFactory;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/**
 * The JDK's side of the benchmarks. It answers each line of its input with a line of numbers:
 *
 * <pre>
 * open WORDS   builds a workload's pool or queue
 * run ITEMS    answers wall and CPU nanoseconds, the checksum, and any readings
 * close        shuts the workload down
 * settle       answers once the compiler and the collector are idle
 * </pre>
 */
public class Peer {
    /** What one run took and returned. */
    record Sample(long wall, long cpu, long checksum, long... readings) {
        /** Times work that returns its checksum. */
        static Sample of(Callable<Long> work, long... readings) throws Exception {
            long cpu = Cpu.now();
            long wall = System.nanoTime();
            long checksum = work.call();
            return new Sample(System.nanoTime() - wall, Cpu.now() - cpu, checksum, readings);
        }

        Sample plus(Sample other) {
            long[] both = LongStream.concat(LongStream.of(readings), LongStream.of(other.readings))
                    .toArray();
            return new Sample(wall + other.wall, cpu + other.cpu, checksum + other.checksum, both);
        }

        String line() {
            return LongStream.concat(LongStream.of(wall, cpu, checksum), LongStream.of(readings))
                    .mapToObj(Long::toUnsignedString)
                    .collect(Collectors.joining(" "));
        }
    }

    interface Runner {
        Sample run(long items) throws Exception;
    }

    interface Work {
        /** Processes so many items, and returns their checksum. */
        long run(long items) throws Exception;
    }

    record Workload(Runner runner, AutoCloseable resource) {
        static Workload timed(Work work, AutoCloseable resource) {
            return new Workload(items -> Sample.of(() -> work.run(items)), resource);
        }
    }

    public static void main(String[] arguments) {
        // Halting, because the threads of a pool that is still open would keep the process alive.
        Thread.setDefaultUncaughtExceptionHandler((_, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        try {
            serve(new BufferedReader(new InputStreamReader(System.in)));
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
        Runtime.getRuntime().halt(0);
    }

    private static void serve(BufferedReader requests) throws Exception {
        Workload workload = null;
        for (String request; (request = requests.readLine()) != null; ) {
            String[] words = request.split(" ", 2);
            String answer = "";
            switch (words[0]) {
                case "open" -> workload = open(new Scanner(words[1]));
                case "run" -> answer = workload.runner().run(Long.parseLong(words[1])).line();
                case "close" -> {
                    workload.resource().close();
                    workload = null;
                }
                case "settle" -> settle();
                default -> throw new IllegalArgumentException(request);
            }
            System.out.println(answer);
        }
    }

    private static Workload open(Scanner words) throws Exception {
        String family = words.next();
        return switch (family) {
            case "pool" -> Pools.open(words);
            case "queue" -> Queues.open(words);
            case "saturated" -> Saturated.open(words);
            case "once" -> Pools.usedOnce(words.nextInt());
            case "ranked" -> Pools.ranked(words.nextInt(), words.nextInt());
            case "nested" -> Pools.nested(Pools.build(words));
            case "forkjoin" -> ForkJoin.open(words);
            case "stages" -> Stages.open(words);
            case "delays" -> Delays.open(words.nextInt(), words.nextLong());
            case "timers" -> Timers.open(words);
            default -> throw new IllegalArgumentException(family);
        };
    }

    private static void settle() throws InterruptedException {
        // Longer than a scheduler tick, at which the kernel adds up the time of running threads.
        final long windowMillis = 5;
        long before;
        do {
            before = Cpu.now();
            Thread.sleep(windowMillis);
        } while (Cpu.now() - before > windowMillis * 1_000_000 / 8);
    }

    /** The process's CPU time. On Linux the JDK's own figure moves in steps of 10 ms. */
    static final class Cpu {
        private static final boolean LINUX = System.getProperty("os.name").equals("Linux");
        private static final int CLOCK_PROCESS_CPUTIME_ID = 2;
        private static final MemorySegment TIME = Arena.global().allocate(ValueLayout.JAVA_LONG, 2);
        private static final MethodHandle CLOCK_GETTIME = LINUX ? clockGettime() : null;

        private static MethodHandle clockGettime() {
            Linker linker = Linker.nativeLinker();
            return linker.downcallHandle(
                    linker.defaultLookup().findOrThrow("clock_gettime"),
                    FunctionDescriptor.ofVoid(ValueLayout.JAVA_INT, ValueLayout.ADDRESS));
        }

        static long now() {
            if (!LINUX) {
                return ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class)
                        .getProcessCpuTime();
            }
            try {
                CLOCK_GETTIME.invokeExact(CLOCK_PROCESS_CPUTIME_ID, TIME);
            } catch (Throwable failure) {
                throw new IllegalStateException(failure);
            }
            return TIME.getAtIndex(ValueLayout.JAVA_LONG, 0) * 1_000_000_000
                    + TIME.getAtIndex(ValueLayout.JAVA_LONG, 1);
        }
    }
}
