/** {@code spin} takes most of the time. */
public class App {
    static volatile int sink;

    static void spin(int count) {
        for (int i = 0; i < count; i++) sink += i;
    }

    static void hot() {
        spin(60_000_000);
    }

    static void warm() {
        for (int i = 0; i < 15_000_000; i++) sink += i;
    }

    static synchronized void allocate() {
        for (int i = 0; i < 100; i++) sink += new byte[1 << 20].length;
    }

    public static void main(String[] arguments) throws InterruptedException {
        hot();
        warm();
        allocate();
        Thread.sleep(100);
    }
}
