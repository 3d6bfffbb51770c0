package shop;

import java.util.List;

final class Orders {
    private static final int BASKET = 3;
    private final Database database;

    Orders(Database database) {
        this.database = database;
    }

    String checkout(int customer) {
        try (var span = Tracer.method("Orders", "checkout")) {
            List<Integer> basket = List.of(customer, customer + 1, customer + 2);
            int inStock = stock(basket);
            long total = Pricing.price(basket);
            return "ordered " + inStock + " of " + BASKET + " for " + total + ", " + Receipts.sign(total);
        }
    }

    String browse(int customer) {
        try (var span = Tracer.method("Orders", "browse")) {
            int found = database.query("SELECT name FROM items WHERE shelf = " + customer % 7);
            return found + " items, " + Receipts.sign(found);
        }
    }

    private int stock(List<Integer> basket) {
        try (var span = Tracer.method("Orders", "stock")) {
            int count = 0;
            count += database.query("SELECT count FROM stock WHERE basket = " + basket.get(0));
            return count;
        }
    }
}
