package leasehold.interop;

import org.redisson.api.RBucket;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.LongCodec;

/** Loops that run inside the JVM, at its own pace. */
final class Workloads {
    private Workloads() {
    }

    /** Adds to a counter with a separate read and write, so that any overlap loses an update. */
    static Object count(RedissonClient client, RLock lock, Request request) {
        RBucket<Long> counter = client.getBucket(request.text(), LongCodec.INSTANCE);
        int times = request.count();
        for (int done = 0; done < times; done++) {
            lock.lock();
            try {
                counter.set(counter.get() + 1);
            } finally {
                lock.unlock();
            }
        }
        return times;
    }
}
