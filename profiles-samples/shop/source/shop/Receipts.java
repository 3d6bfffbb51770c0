package shop;

final class Receipts {
    static String sign(long total) {
        long hash = total;
        for (int round = 0; round < 300_000; round++) {
            hash = (hash * 31 + round) % 998_244_353;
        }
        return "receipt " + Long.toHexString(hash);
    }
}
