package shop;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** Keeps spans, and writes them as OTLP JSON. */
final class Tracer {
    private static final long EPOCH = System.currentTimeMillis() * 1_000_000 - System.nanoTime();
    private static final AtomicLong IDS = new AtomicLong(System.currentTimeMillis() << 16);
    private static final ThreadLocal<Span> CURRENT = new ThreadLocal<>();
    private static final Queue<Span> ENDED = new ConcurrentLinkedQueue<>();

    static String request(String route, boolean isKept, Supplier<String> handler) {
        try (var span = new Span("GET " + route, 2, "http.route", route)) {
            span.isKept = isKept;
            return handler.get();
        }
    }

    static Span method(String type, String name) {
        return new Span(type + "." + name, 1, "code.function.name", "shop." + type + "." + name);
    }

    static Span query(String statement) {
        return new Span("SELECT " + statement.split(" ")[3], 3, "db.query.text", statement);
    }

    static void save(Path file) {
        String spans = ENDED.stream().map(Span::json).collect(Collectors.joining(","));
        String resource = "{\"attributes\":[" + attribute("service.name", "shop") + "]}";
        try {
            Files.writeString(file, "{\"resourceSpans\":[{\"resource\":" + resource + ",\"scopeSpans\":[{\"spans\":[" + spans + "]}]}]}");
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
    }

    private static String attribute(String key, String value) {
        return "{\"key\":\"" + key + "\",\"value\":{\"stringValue\":\"" + value + "\"}}";
    }

    static final class Span implements AutoCloseable {
        private final Span parent = CURRENT.get();
        private final long id = IDS.incrementAndGet();
        private final long trace = parent == null ? id : parent.trace;
        private final long start = System.nanoTime();
        private final String name, key, value;
        private final int kind;
        private boolean isKept = parent != null && parent.isKept;
        private long end;

        Span(String name, int kind, String key, String value) {
            this.name = name;
            this.kind = kind;
            this.key = key;
            this.value = value;
            CURRENT.set(this);
        }

        @Override
        public void close() {
            end = System.nanoTime();
            CURRENT.set(parent);
            if (isKept) {
                ENDED.add(this);
            }
        }

        String json() {
            return String.format(
                "{\"traceId\":\"%032x\",\"spanId\":\"%016x\",\"parentSpanId\":\"%s\",\"name\":\"%s\",\"kind\":%d,"
                    + "\"startTimeUnixNano\":\"%d\",\"endTimeUnixNano\":\"%d\",\"attributes\":[%s]}",
                trace, id, parent == null ? "" : String.format("%016x", parent.id), name, kind,
                EPOCH + start, EPOCH + end, attribute(key, value));
        }
    }
}
