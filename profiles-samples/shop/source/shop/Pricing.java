package shop;

import java.util.List;

final class Pricing {
    static long price(List<Integer> basket) {
        try (var span = Tracer.method("Pricing", "price")) {
            long total = 0;
            for (int item : basket) {
                total += 1000 - bestDiscount(item);
            }
            return total;
        }
    }

    private static long bestDiscount(int item) {
        long best = 0;
        long offer = item;
        for (int rule = 0; rule < 1_000_000; rule += 10) {
            offer = (offer * 6364136223846793005L + rule) % 1_000_003;
            best = Math.max(best, offer % 500);
        }
        return best;
    }
}
