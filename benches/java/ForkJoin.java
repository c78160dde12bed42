import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinTask;
import java.util.concurrent.RecursiveAction;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;

/** The jobs of src/suites/forkjoin: WORKERS JOB SIZE, and for "leaves" also STEPS. */
final class ForkJoin {
    private static final long SEED = 0x9E37_79B9_7F4A_7C15L;
    private static final Map<Integer, Node> TREES = new HashMap<>();

    static Peer.Workload open(Scanner words) {
        ForkJoinPool pool = new ForkJoinPool(words.nextInt());
        String name = words.next();
        int size = words.nextInt();
        LongSupplier job = switch (name) {
            case "fib" -> () -> new Fib(size).on(pool);
            case "tree" -> {
                Node root = TREES.computeIfAbsent(size, Node::tree);
                yield () -> new TreeSum(root).on(pool);
            }
            case "queens" -> {
                int all = (1 << size) - 1;
                yield () -> new Queens(all, 0, 0, 0, all).on(pool);
            }
            case "search" -> () -> new Search(size, SEED).on(pool);
            case "quicksort" -> quicksort(pool, randomNumbers(size).toArray());
            case "multiply" -> multiply(pool, size);
            case "leaves" -> {
                long steps = words.nextLong();
                yield () -> new Leaves(size, steps).on(pool);
            }
            case "scope" -> () -> new Scope(size).on(pool) + Tasks.awaitTally(size);
            default -> throw new IllegalArgumentException(name);
        };
        long itemsAJob = name.equals("scope") ? size : 1;
        return Peer.Workload.timed(items -> {
            long sum = 0;
            for (long done = 0; done < items; done += itemsAJob) {
                sum += job.getAsLong();
            }
            return sum;
        }, pool);
    }

    private static LongStream randomNumbers(int count) {
        return LongStream.iterate(SEED, Tasks::scramble).map(state -> state >>> 1).limit(count);
    }

    private static LongSupplier quicksort(ForkJoinPool pool, long[] input) {
        return () -> {
            long[] numbers = input.clone();
            new Quicksort(numbers, 0, numbers.length).on(pool);
            long sum = 0;
            for (int index = 0; index < numbers.length; index++) {
                sum += numbers[index] * (index + 1);
            }
            return sum;
        };
    }

    private static LongSupplier multiply(ForkJoinPool pool, int size) {
        int cells = size * size;
        double[] both = randomNumbers(2 * cells).mapToDouble(number -> number % 16).toArray();
        return () -> {
            double[] product = new double[cells];
            new Multiply(both, product, size, 0, size).on(pool);
            long sum = 0;
            for (int index = 0; index < cells; index++) {
                sum += (long) product[index] * (index + 1);
            }
            return sum;
        };
    }

    /** A task that keeps its result in a field, since a RecursiveTask would box it. */
    private abstract static class Job extends RecursiveAction {
        long result;

        long on(ForkJoinPool pool) {
            pool.invoke(this);
            return result;
        }

        /** Forks one half and computes the other in place, as the JDK's docs do. */
        static long both(Job first, Job second) {
            second.fork();
            first.compute();
            if (second.tryUnfork()) {
                second.compute();
            } else {
                second.join();
            }
            return first.result + second.result;
        }

        @Override
        protected abstract void compute();
    }

    private static final class Fib extends Job {
        private final int n;

        Fib(int n) {
            this.n = n;
        }

        @Override
        protected void compute() {
            result = n < 2 ? n : both(new Fib(n - 1), new Fib(n - 2));
        }
    }

    private record Node(long value, Node left, Node right) {
        static Node tree(int levels) {
            return levels == 1
                    ? new Node(levels, null, null)
                    : new Node(levels, tree(levels - 1), tree(levels - 1));
        }
    }

    private static final class TreeSum extends Job {
        private final Node node;

        TreeSum(Node node) {
            this.node = node;
        }

        @Override
        protected void compute() {
            result = node.value();
            if (node.left() != null) {
                result += both(new TreeSum(node.left()), new TreeSum(node.right()));
            }
        }
    }

    private static final class Queens extends Job {
        private final int all, files, rising, falling, squares;

        /** Squares that the queens so far attack are taken out of `squares`. */
        Queens(int all, int files, int rising, int falling, int squares) {
            this.all = all;
            this.files = files;
            this.rising = rising;
            this.falling = falling;
            this.squares = squares & ~(files | rising | falling);
        }

        @Override
        protected void compute() {
            if (squares == 0 || Integer.bitCount(files) >= 4) {
                result = solutions(files, rising, falling, squares);
                return;
            }
            int square = squares & -squares;
            int up = (rising | square) << 1;
            int down = (falling | square) >>> 1;
            result = both(
                    new Queens(all, files | square, up, down, all),
                    new Queens(all, files, rising, falling, squares ^ square));
        }

        private long solutions(int files, int rising, int falling, int squares) {
            long solutions = files == all ? 1 : 0;
            for (; squares != 0; squares &= squares - 1) {
                int square = squares & -squares;
                int taken = files | square;
                int up = (rising | square) << 1;
                int down = (falling | square) >>> 1;
                solutions += solutions(taken, up, down, all & ~(taken | up | down));
            }
            return solutions;
        }
    }

    private static final class Search extends Job {
        private final long leaves, state;

        Search(long leaves, long state) {
            this.leaves = leaves;
            this.state = state;
        }

        @Override
        protected void compute() {
            long next = Tasks.scramble(state);
            if (leaves == 1) {
                for (int step = 1; step < 256; step++) {
                    next = Tasks.scramble(next);
                }
                result = next;
                return;
            }
            long few = Math.max(1, leaves * ((next & 15) + 1) / 128);
            long left = (next & 16) == 0 ? few : leaves - few;
            result = both(new Search(left, next), new Search(leaves - left, ~next));
        }
    }

    private static final class Quicksort extends Job {
        private final long[] numbers;
        private final int start, end;

        Quicksort(long[] numbers, int start, int end) {
            this.numbers = numbers;
            this.start = start;
            this.end = end;
        }

        @Override
        protected void compute() {
            if (end - start <= 2_000) {
                sort(start, end);
                return;
            }
            int pivot = partition(start, end);
            both(new Quicksort(numbers, start, pivot), new Quicksort(numbers, pivot + 1, end));
        }

        private void sort(int start, int end) {
            if (end - start > 1) {
                int pivot = partition(start, end);
                sort(start, pivot);
                sort(pivot + 1, end);
            }
        }

        private int partition(int start, int end) {
            long pivot = numbers[end - 1];
            int low = start;
            for (int index = start; index < end - 1; index++) {
                long number = numbers[index];
                numbers[index] = numbers[low];
                numbers[low] = number;
                low += (int) (number - pivot >>> 63);
            }
            numbers[end - 1] = numbers[low];
            numbers[low] = pivot;
            return low;
        }
    }

    private static final class Multiply extends Job {
        /** The left matrix by rows, and then the right one by columns. */
        private final double[] factors;
        private final double[] product;
        private final int size, first, rows;

        Multiply(double[] factors, double[] product, int size, int first, int rows) {
            this.factors = factors;
            this.product = product;
            this.size = size;
            this.first = first;
            this.rows = rows;
        }

        @Override
        protected void compute() {
            int half = rows / 2;
            if (half > 0) {
                both(
                        new Multiply(factors, product, size, first, half),
                        new Multiply(factors, product, size, first + half, rows - half));
                return;
            }
            for (int column = 0; column < size; column++) {
                product[first * size + column] = dot(first * size, (size + column) * size);
            }
        }

        private double dot(int row, int column) {
            double sum = 0;
            for (int index = 0; index < size; index++) {
                sum += factors[row + index] * factors[column + index];
            }
            return sum;
        }
    }

    /** At a depth of -1 this is a leaf. */
    private static final class Leaves extends Job {
        private final int depth;
        private final long steps;

        Leaves(int depth, long steps) {
            this.depth = depth;
            this.steps = steps;
        }

        @Override
        protected void compute() {
            if (depth < 0) {
                Tasks.work(steps);
                result = 1;
            } else {
                result = both(new Leaves(depth - 1, steps), new Leaves(-1, depth == 0 ? steps : 0));
            }
        }
    }

    private static final class Scope extends Job {
        private final int forks;

        Scope(int forks) {
            this.forks = forks;
        }

        @Override
        protected void compute() {
            List<ForkJoinTask<?>> tasks = new ArrayList<>(forks);
            for (long next = 1; next <= forks; next++) {
                long value = next;
                tasks.add(adapt(() -> Tasks.tally(value)).fork());
            }
            tasks.reversed().forEach(ForkJoinTask::join);
        }
    }
}
