package leasehold.interop;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RReadWriteLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.RedisException;
import org.redisson.config.Config;

/**
 * A client of the chaos run: the lock workloads of {@code chaos/src/worker}, with the same journal
 * and the same talk on stdin and stdout. Its arguments are the journal, a seed and Redisson's YAML.
 *
 * <p>A thread counts as believing that it holds a lock only up to the last time at which it asked
 * the server and was told so. A program that trusts {@code lock()} would see more overlaps.
 */
public final class Chaos {
    private static final List<String> THREADS = List.of(
        "hot", "hot", "hot", "hot", "long", "long", "fenced", "fenced", "fenced", "fair", "fair",
        "read-write", "read-write", "read-write", "spread", "spread", "spread", "spread", "spread", "spread",
        "spread", "spread", "spread", "spread", "spread", "spread");
    private static final long LOOK_EVERY_MS = 20;

    private final RedissonClient client;
    private final OutputStream journal;
    private final AtomicLong nextId = new AtomicLong();
    private volatile boolean draining;

    private Chaos(RedissonClient client, OutputStream journal) {
        this.client = client;
        this.journal = journal;
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Chaos chaos = new Chaos(connect(Config.fromYAML(arguments[2])), new FileOutputStream(arguments[0]));
        SplittableRandom seeds = new SplittableRandom(Long.parseUnsignedLong(arguments[1]));
        List<Thread> threads = new ArrayList<>();
        for (String workload : THREADS) {
            SplittableRandom random = seeds.split();
            threads.add(new Thread(() -> chaos.keepBusy(workload, random)));
        }
        threads.forEach(Thread::start);
        System.in.read();
        chaos.draining = true;
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("drained");
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }

    /** A process may start in the middle of a fault. */
    private static RedissonClient connect(Config config) throws InterruptedException {
        while (true) {
            try {
                return Redisson.create(config);
            } catch (RedisException unreachable) {
                Thread.sleep(100);
            }
        }
    }

    private void keepBusy(String workload, SplittableRandom random) {
        try {
            while (true) {
                boolean last = draining;
                try {
                    if (turn(workload, random) && last) {
                        return;
                    }
                } catch (RedisException | IllegalMonitorStateException unreachableOrLost) {
                    Thread.sleep(20);
                }
                if (random.nextInt(8) == 0) {
                    Thread.sleep(random.nextInt(200));
                }
            }
        } catch (InterruptedException stop) {
            Thread.currentThread().interrupt();
        }
    }

    private boolean turn(String workload, SplittableRandom random) throws InterruptedException {
        long length = random.nextInt(16) == 0 ? random.nextInt(1, 10) : 0;
        String mode = "exclusive";
        RLock lock = switch (workload) {
            case "spread" -> client.getLock("spread:" + random.nextInt(256));
            case "long" -> {
                length = (long) (client.getConfig().getLockWatchdogTimeout() * 1.2 * Math.pow(random.nextDouble(), 2));
                yield client.getLock("long:" + random.nextInt(3));
            }
            case "fenced" -> client.getFencedLock(workload);
            case "fair" -> client.getFairLock(workload);
            case "read-write" -> {
                RReadWriteLock sides = client.getReadWriteLock(workload);
                boolean reads = random.nextInt(4) > 0;
                mode = reads ? "read" : mode;
                yield reads ? sides.readLock() : sides.writeLock();
            }
            default -> client.getLock(workload);
        };
        if (!acquire(lock, random)) {
            return false;
        }
        try {
            if (random.nextInt(16) == 0) {
                lock.lock();
                lock.unlock();
            }
            believe(lock, mode, length);
        } finally {
            lock.unlock();
        }
        return true;
    }

    private static boolean acquire(RLock lock, SplittableRandom random) throws InterruptedException {
        return switch (random.nextInt(8)) {
            case 0 -> lock.tryLock();
            case 1 -> lock.tryLock(random.nextInt(1, 100), MILLISECONDS);
            default -> {
                lock.lock();
                yield true;
            }
        };
    }

    private void believe(RLock lock, String mode, long lengthMs) throws InterruptedException {
        long start = now();
        if (!lock.isHeldByCurrentThread()) {
            return;
        }
        long id = nextId.getAndIncrement();
        record("{'held':{'id':%d,'lock':'%s','mode':'%s','at':%d,'until':%d}}", id, lock.getName(), mode, start, start);
        if (lock.getName().equals("hot")) {
            System.out.println(start);
        }
        long confirmed = start;
        long end = start + lengthMs * 1000;
        while (confirmed < end) {
            Thread.sleep(Math.min(LOOK_EVERY_MS, (end - confirmed) / 1000 + 1));
            long asked = now();
            if (!lock.isHeldByCurrentThread()) {
                record("{'ended':{'id':%d,'at':%d,'lost':true}}", id, confirmed);
                return;
            }
            confirmed = asked;
            record("{'renewed':{'id':%d,'until':%d}}", id, confirmed);
        }
    }

    private synchronized void record(String json, Object... values) {
        try {
            journal.write((json.replace('\'', '"').formatted(values) + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private static long now() {
        return System.nanoTime() / 1000;
    }
}
