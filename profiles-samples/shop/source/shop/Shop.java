package shop;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.concurrent.Executors;
import java.util.function.IntFunction;

/** A shop on the loopback interface. Its arguments are the port and the file for its traces. */
public final class Shop {
    private static final int BACKLOG = 64;

    public static void main(String[] arguments) throws IOException {
        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[0]));
        HttpServer server = HttpServer.create(address, BACKLOG);
        Orders orders = new Orders(new Database());
        route(server, "/checkout", orders::checkout);
        route(server, "/browse", orders::browse);
        server.setExecutor(Executors.newCachedThreadPool());
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Tracer.save(Path.of(arguments[1]))));
        server.start();
        System.out.println("INFO listening on " + address.getPort());
    }

    private static void route(HttpServer server, String path, IntFunction<String> handler) {
        server.createContext(path, exchange -> {
            int customer = Integer.parseInt(exchange.getRequestURI().getQuery());
            boolean isWarmUp = exchange.getRequestHeaders().containsKey("Warm-Up");
            reply(exchange, Tracer.request(path, !isWarmUp, () -> handler.apply(customer)));
        });
    }

    private static void reply(HttpExchange exchange, String text) throws IOException {
        byte[] body = text.getBytes();
        exchange.sendResponseHeaders(200, body.length);
        try (var out = exchange.getResponseBody()) {
            out.write(body);
        }
    }
}
