package shop;

import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

/** A pool of connections to a backend that answers in a fixed time. */
final class Database {
    private static final int POOL_SIZE = 8;
    private static final long ANSWER_NANOS = 12_000_000;
    private static final long PATIENCE_MILLIS = 25;
    private final Semaphore connections = new Semaphore(POOL_SIZE, true);

    int query(String statement) {
        long asked = System.nanoTime();
        connections.acquireUninterruptibly();
        try (var span = Tracer.query(statement)) {
            long waited = (System.nanoTime() - asked) / 1_000_000;
            if (waited > PATIENCE_MILLIS && connections.hasQueuedThreads()) {
                System.out.println("ERROR no free connection for " + waited + " ms");
            }
            LockSupport.parkNanos(ANSWER_NANOS);
            return 1;
        } finally {
            connections.release();
        }
    }
}
