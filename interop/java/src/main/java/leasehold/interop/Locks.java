package leasehold.interop;

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import org.redisson.api.RFencedLock;
import org.redisson.api.RLock;

/** The methods of every kind of {@link RLock}, under their Java names. */
final class Locks {
    private Locks() {
    }

    static Object call(RLock lock, Request request) throws InterruptedException {
        String method = request.text();
        return switch (method) {
            // lock [LEASE]
            case "lock" -> {
                lock.lock(request.lease(), MILLISECONDS);
                yield "done";
            }
            // tryLock [WAIT [LEASE]]
            case "tryLock" -> request.hasMore()
                ? lock.tryLock(request.millis(), request.lease(), MILLISECONDS)
                : lock.tryLock();
            case "unlock" -> {
                lock.unlock();
                yield "done";
            }
            case "forceUnlock" -> lock.forceUnlock();
            case "isLocked" -> lock.isLocked();
            case "isHeldByCurrentThread" -> lock.isHeldByCurrentThread();
            case "getHoldCount" -> lock.getHoldCount();
            case "remainTimeToLive" -> lock.remainTimeToLive();
            case "lockAndGetToken" -> ((RFencedLock) lock).lockAndGetToken();
            case "getToken" -> ((RFencedLock) lock).getToken();
            default -> throw Request.unknown(method);
        };
    }
}
